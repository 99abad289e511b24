#pragma once

#include <map>
#include <optional>
#include <vector>

#include "core/tuning/checker.h"
#include "core/tuning/turns.h"

namespace tb {

/// The candidates' processes, by index. Each step takes the runner's facts into the record, and lets its failures
/// through to the caller.
class Contestants {
 public:
  Contestants(const TrialStarter& starter, RunRecord& record, const Venue& venue, std::size_t baseline);

  /// Starts and warms up the candidate unless it is running. The first time, its outputs are checked, so the baseline
  /// must come first. A candidate with wrong outputs gets that status and is ended.
  void admit(std::size_t index);
  /// Takes one turn, and gives its median step in milliseconds.
  double timeTurn(std::size_t index);
  /// Takes in what happened while it was timed. The baseline comes first here too.
  void debrief(std::size_t index);
  void end(std::size_t index);
  void endAll();
  /// For an index that will be another candidate's.
  void forget(std::size_t index) { entries_.erase(index); }

  /// It must be running.
  Trial& trial(std::size_t index) { return *entries_[index].trial; }
  void takeEvidence(std::size_t index, const Evidence& evidence);

  /// Whether the memory that is left would hold another process like those running.
  bool haveRoom() const;

 private:
  struct Entry : Player {
    std::vector<double> stepsMs;
    bool checked = false;
  };

  void takePreparation(std::size_t index, const Preparation& preparation);

  const TrialStarter& starter_;
  RunRecord& record_;
  const Venue& venue_;
  std::size_t baseline_;
  std::map<std::size_t, Entry> entries_;
  Checker checker_;
  bool baselineDiverged_ = false;
  std::int64_t largestHeldBytes_ = 0;
  std::optional<std::int64_t> freeBytes_;  // after the latest admission; empty once a process has ended
};

}  // namespace tb
