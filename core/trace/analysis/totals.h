#pragma once

#include <string>
#include <vector>

#include "core/trace/analysis/names.h"
#include "core/trace/analysis/scope.h"

namespace tb {

/// Totals over all the slices of one name.
struct Total {
  std::string name;
  std::string shortName;
  SliceKind kind = SliceKind::Other;
  WorkClass work = WorkClass::Other;
  std::int64_t count = 0;
  Nanoseconds total = 0;
  Nanoseconds self = 0;  // without the slices of its kind inside it; the total, for GPU work
  Nanoseconds median = 0;
  Nanoseconds gpuTotal = 0;  // of the GPU work that was launched from within it
  Nanoseconds gpuSelf = 0;
  SliceIndex longest = kNoSlice;
};

/// Totals the slices on tracks of that kind by name, largest self time first. Kernel selects all GPU activities, and
/// Annotation includes slices of unknown categories.
std::vector<Total> totalsByName(const Trace& trace, SliceKind kind, const Scope& scope);

}  // namespace tb
