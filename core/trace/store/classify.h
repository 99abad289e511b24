#pragma once

#include <algorithm>
#include <optional>
#include <string_view>

#include "core/trace/store/trace.h"

namespace tb {

inline bool containsAny(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return text.find(part) != std::string_view::npos; });
}

/// Guesses a slice's class of work from its kind and name.
WorkClass classify(SliceKind kind, std::string_view name);

/// Sets each label's class. A kernel takes its operator's, and the small work within an optimizer's step is the
/// optimizer's, so one name can get several labels. The trace must already have its links.
void classifySlices(Trace& trace);

/// Whether a kernel is NCCL's or RCCL's. Only these count as communication, as in Holistic Trace Analysis.
bool isCommunicationKernel(std::string_view name);

/// Whether a Python frame is in a source file, and not in one of torch's.
bool isUsersFrame(std::string_view frame);

/// For an elementwise operator of ATen's, the number of its leading inputs that are operands; any tensor after them is
/// the result. "aten::add_" and "aten::add" have 2.
std::optional<std::size_t> elementwiseOperands(std::string_view name);

}  // namespace tb
