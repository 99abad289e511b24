#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/trace/analysis/scope.h"

namespace tb {

enum class Bound { Unknown, Compute, Bandwidth };

/// The calls of one operator with the same shapes and dtype, against the hardware's limits.
struct RooflineRow {
  std::string operation;
  std::string shapes;  // these two are empty if they were not recorded
  std::string dtype;
  WorkClass work = WorkClass::Other;
  std::int64_t count = 0;
  std::optional<double> flops = 0;  // of all the calls
  std::optional<double> bytes = 0;

  // The rest is of the calls whose work was recorded.
  double timedFlops = 0;
  double timedBytes = 0;
  Nanoseconds time = 0;        // of all their GPU work or, without a GPU, of the calls
  Nanoseconds kernelTime = 0;  // without the copies and memsets beside a kernel; rates go by it
  std::optional<double> peakFlops = {};
  std::optional<double> peakBandwidth = {};
  SliceIndex longest = kNoSlice;  // a kernel or, without a GPU, a call

  Bound bound() const;
  /// The nanoseconds that the work takes at the peaks. If only one limit is known, that one's.
  std::optional<double> leastTime() const;
  std::optional<double> shareOfPeak() const;
  std::optional<double> gain() const;
};

/// The rows for a scope, largest gain first and then by time. Collectives are left out.
std::vector<RooflineRow> rooflineOf(const Trace& trace, const Scope& scope);

}  // namespace tb
