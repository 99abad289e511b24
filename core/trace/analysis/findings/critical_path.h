#pragma once

#include <functional>

#include "core/trace/analysis/summary.h"

namespace tb {

/// Some of a scope's GPU work. The times are summed over its steps and GPUs.
struct WorkOnPath {
  std::int64_t count = 0;
  Nanoseconds total = 0;
  Nanoseconds critical = 0;  // while the GPU sets the pace, and nothing else runs on it
  /// The host's time in their launches, and in the operators around those, while the host sets the pace.
  Nanoseconds launching = 0;
  Nanoseconds dispatching = 0;
  SliceIndex longest = kNoSlice;
};

/// Tells when a GPU sets the pace, and when its host does. A stretch of GPU work is on the critical path if the host
/// waits for its end, or the scope ends with it. If the GPU runs dry after it while the host goes on, finishing sooner
/// would only make the GPU wait longer.
class CriticalPath {
 public:
  /// For the summary's typical scope.
  CriticalPath(const Trace& trace, const TraceSummary& summary);

  /// `selects` is asked once for each label of GPU work.
  WorkOnPath ofLabels(const std::function<bool(const Label&)>& selects) const;
  WorkOnPath ofActivities(const std::function<bool(SliceIndex)>& selects) const;
  /// How much of a range of the host's lies on the path, by the GPU that ran `activity`.
  Nanoseconds onHost(TimeRange range, SliceIndex activity) const;

 private:
  const Trace& trace_;
  const Scope& scope_;
  std::vector<std::vector<TimeRange>> onGpu_;  // by device, when it sets the pace
};

}  // namespace tb
