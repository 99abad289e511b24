#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/trace/trace.h"

namespace tb {

/// What kind of work a slice does. It sets the colour.
enum class WorkClass : std::uint8_t { Matmul, Attention, Convolution, Fused, Other, Copy, Collective, Cpu };
inline constexpr std::size_t kWorkClasses = static_cast<std::size_t>(WorkClass::Cpu) + 1;

/// Goes by the name, so it is a good guess rather than a fact.
WorkClass classify(SliceKind kind, std::string_view name);
std::string_view nameOf(WorkClass work);

/// The dtype in which a kernel multiplies, with "tf32" for one: "" if its name does not tell, and empty unless it is a
/// matrix product or a convolution. Attention is left out, as cuDNN names its kernels f16 for bfloat16 too.
std::optional<std::string_view> productDtype(std::string_view kernel);

/// Whether a kernel is NCCL's or RCCL's. Only these count as communication, as in Holistic Trace Analysis.
bool isCommunicationKernel(std::string_view name);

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
