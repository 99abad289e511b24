#pragma once

#include <optional>

#include "core/analysis/summary.h"

namespace tb {

/// One name in two traces. Each figure is the mean for one step and one rank.
struct DiffRow {
  struct Side {
    double count = 0;
    double time = 0;
    double hostTime = 0;  // beside a GPU time
    bool present = false;
    SliceIndex longest = kNoSlice;
  };

  std::string name;
  std::optional<WorkClass> work = {};
  Side before = {};
  Side after = {};

  double change() const { return after.time - before.time; }
};

/// Each list has the largest change first.
struct TraceDiff {
  TimeSplit before;
  TimeSplit after;
  std::vector<DiffRow> classes;  // with idle time, so that they add up to the step
  /// By short name, without the number that Inductor gives each kernel.
  std::vector<DiffRow> kernels;
  /// If both ran on a GPU, the time is that of the GPU work that they launched; otherwise their own.
  std::vector<DiffRow> operators;
  std::vector<DiffRow> modules;
  std::string sentence;  // what changed most
  std::vector<std::string> caveats;

  bool onGpu() const { return before.onGpu && after.onGpu; }
};

/// Give both summaries a scope of steps, where their traces have any.
TraceDiff diffOf(const TraceSummary& before, const TraceSummary& after);

/// "+1.20 ms", "−340 µs".
std::string formatChange(double nanoseconds);

}  // namespace tb
