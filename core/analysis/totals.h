#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/analysis/names.h"
#include "core/trace/trace.h"

namespace tb {

/// All the slices of one name.
struct Total {
  std::string name;
  std::string shortName;
  WorkClass work = WorkClass::Other;
  std::int64_t count = 0;
  Nanoseconds total = 0;
  Nanoseconds self = 0;  // without the operators inside it; the total, for a kernel
  Nanoseconds median = 0;
  SliceIndex longest = 0;
};

/// For kernels or operators that start within `range` (anywhere, if it is empty), largest self time first.
std::vector<Total> totalsByName(const Trace& trace, SliceKind kind, std::optional<TimeRange> range = {});

}  // namespace tb
