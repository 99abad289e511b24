#pragma once

#include "core/trace/analysis/gpu_time.h"

namespace tb {

/// Where the time of a scope goes, in parts that add up to it: the mean for one step and one GPU. Without a GPU, the
/// parts are the self times of the operators on a rank's main thread.
struct TimeSplit {
  bool onGpu = false;
  std::array<double, kWorkClasses> byClass{};
  double idle = 0;

  double total() const;
  /// The time of the work that a compiler would fuse. On a CPU that includes copies.
  double unfused() const;
  double operator[](WorkClass work) const { return byClass[static_cast<std::size_t>(work)]; }
  std::string_view idleName() const { return onGpu ? "GPU idle" : "outside operators"; }
};

TimeSplit splitTime(const Trace& trace, const Scope& scope, const std::vector<DeviceTime>& devices);

/// The part of a CPU's `idle` and framework time that the main thread spends in a DataLoader, for one step and rank.
struct Loading {
  double time = 0;
  SliceIndex longest = kNoSlice;
};

Loading loadingOnCpu(const Trace& trace, const Scope& scope);
bool isDataLoading(std::string_view annotation);

/// The work and communication per step of one rank, or of one GPU in a file that has several.
struct RankLoad {
  std::string name;
  std::optional<std::int64_t> rank;
  double work = 0;           // compute; without a GPU, the time in operators other than collectives
  double communication = 0;  // which includes waiting for the others
};

/// Each rank's load, slowest first; empty for a single rank. Collectives end together, so the slowest rank is the one
/// that waits least in them or, if some ranks have none, the one with the most work.
std::vector<RankLoad> rankLoads(const Trace& trace, const Scope& scope, const std::vector<DeviceTime>& devices);

}  // namespace tb
