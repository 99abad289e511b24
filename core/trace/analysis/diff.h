#pragma once

#include <optional>

#include "core/trace/analysis/summary.h"

namespace tb {

/// One name in two traces. Each figure is the mean for one step and one rank.
struct DiffRow {
  struct Side {
    double count = 0;
    double time = 0;
    double hostTime = 0;  // set when `time` is GPU time
    bool present = false;
    SliceIndex longest = kNoSlice;
  };

  std::string name;
  std::optional<WorkClass> work = {};
  Side before = {};
  Side after = {};

  double change() const { return after.time - before.time; }
};

/// The differences between two traces. Each list has the largest change first.
struct TraceDiff {
  TimeSplit before;
  TimeSplit after;
  std::vector<DiffRow> classes;  // with idle time, so that they add up to the step
  /// Kernels by short name, without the number that Inductor gives each.
  std::vector<DiffRow> kernels;
  /// Operators by the GPU time that they launched if both traces ran on a GPU, and otherwise by their own time.
  std::vector<DiffRow> operators;
  std::vector<DiffRow> modules;
  std::string sentence;  // what changed most
  std::vector<std::string> caveats;

  bool onGpu() const { return before.onGpu && after.onGpu; }
};

/// Compares two summaries. Each should be scoped to steps, if its trace has any.
TraceDiff diffOf(const TraceSummary& before, const TraceSummary& after);

/// Formats a signed duration: "+1.20 ms", "−340 µs".
std::string formatChange(double nanoseconds);

}  // namespace tb
