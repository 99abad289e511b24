#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/trace/store/trace.h"
#include "core/trace/store/work_class.h"

namespace tb {

std::string_view nameOf(WorkClass work);

/// The dtype that a matmul or convolution kernel computes in, which may be "tf32". It is "" if the name does not tell,
/// and nullopt for other kernels, including attention, whose cuDNN kernels say f16 for bfloat16 too.
std::optional<std::string_view> productDtype(std::string_view kernel);

/// The choice of attention.backends that an operator or a kernel belongs to; empty for any other.
std::string_view attentionBackendOf(std::string_view name);

/// A C++ symbol as its source spells it; any other name as it is.
std::string demangled(std::string_view name);

/// A name without C++ return types, namespaces, template arguments and parameters, or hashes, addresses and folders.
std::string shortName(SliceKind kind, std::string_view name);

/// `describe(kind, name)` for each of the trace's labels, so that loops over slices look up rather than read names.
template <typename Describe>
auto byLabel(const Trace& trace, Describe describe) {
  std::vector<decltype(describe(SliceKind::Other, std::string_view()))> all;
  all.reserve(trace.labels.size());
  for (const Label& label : trace.labels) all.push_back(describe(label.kind, trace.strings[label.name]));
  return all;
}

}  // namespace tb
