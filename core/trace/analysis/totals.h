#pragma once

#include <functional>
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
  WorkClass work = WorkClass::Other;  // of the longest
  std::int64_t count = 0;
  Nanoseconds total = 0;
  Nanoseconds self = 0;  // without the slices of its kind inside it; the total, for GPU work
  Nanoseconds median = 0;
  Nanoseconds gpuTotal = 0;  // of the GPU work that was launched from within it
  Nanoseconds gpuSelf = 0;
  SliceIndex longest = kNoSlice;
};

/// Totals the slices on tracks of that kind by name, largest self time first: that on the GPU, if any of them has
/// some. Kernel selects all GPU activities, and Annotation includes slices of unknown categories.
std::vector<Total> totalsByName(const Trace& trace, SliceKind kind, const Scope& scope);

/// How slices are gathered into rows.
struct Grouping {
  /// What a slice's row depends on, so that it is named once for all the slices that share it.
  enum class By { Label, LabelAndArguments, Path };

  By by = By::Label;
  /// The name of a slice's row. With none, its time is left to the slice around it.
  std::function<std::optional<std::string>(SliceIndex)> nameOf;
};

/// As totalsByName, with the rows that `grouping` names.
std::vector<Total> totalsBy(const Trace& trace, SliceKind kind, const Scope& scope, const Grouping& grouping);
/// A row for each class of work: of the GPU activities or, without any, of the operators.
std::vector<Total> totalsByClass(const Trace& trace, const Scope& scope);

}  // namespace tb
