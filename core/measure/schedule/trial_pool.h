#pragma once

#include <map>
#include <optional>
#include <vector>

#include "core/measure/findings/compile_findings.h"
#include "core/measure/schedule/checker.h"
#include "core/measure/schedule/device_scheduler.h"
#include "core/measure/schedule/trial_starter.h"

namespace tb {

/// The model that was loaded is not the one on which a resumed run's earlier candidates were measured.
struct ModelChanged : std::exception {};

/// Starts, checks and times the candidates' trials, and writes what they report into the record. A candidate's index is
/// its seat in the DeviceScheduler. TrialFailure and Crowded propagate to the caller.
class TrialPool {
 public:
  TrialPool(const TrialStarter& starter, RunRecord& record, const RunEnvironment& environment, std::size_t baseline);

  DeviceScheduler& scheduler() { return scheduler_; }
  /// The candidate's measured footprint, or else the largest seen so far.
  Footprint footprintOf(std::size_t index) const;
  /// Whether the candidate is running, or would fit beside those that are.
  bool haveRoomFor(std::size_t index) const;

  bool preparesBesideOthers(std::size_t index) const;
  bool hasChecked(std::size_t index) { return entries_[index].checked; }

  /// Loads the baseline and reports the forecast of the run's needs. Call it first; later calls do nothing.
  /// Throws ModelChanged.
  void size();
  /// Estimated seconds to start a trial, without compiling, and of a baseline turn. Both are set by size().
  double startSeconds() const { return startSeconds_; }
  double turnSeconds() const { return turnSeconds_; }
  /// Compiles in parallel the candidates that startAndCheck() will be given next, in that order.
  void prepareTogether(const std::vector<std::size_t>& indices, double seconds);
  /// Starts and warms up the candidate unless it is running. The first time, its outputs are checked, so the baseline
  /// must come first. A candidate with wrong outputs gets that status and is ended.
  void startAndCheck(std::size_t index);
  /// Whether a variant of the candidate `original` runs, and agrees with the baseline, which must have been checked.
  /// It is not timed, and leaves no trace but in that candidate's log. Invalidates references to candidates.
  bool passesCheck(const Settings& settings, std::size_t original);
  /// The baseline's modules, once it has been checked.
  const ModuleTree& modules() const { return checker_.modules(); }
  TurnTimes timeTurn(std::size_t index);
  void measureLatency(std::size_t index);
  /// Records p95, compile events, latency and device health after timing. Call it for the baseline first.
  void collectDiagnostics(std::size_t index);
  void recordCompileFacts(std::size_t index, const CompileFacts& evidence);

  /// Ends a failed trial. True if sharing the device may be the cause; the trials are then isolated further.
  bool isolateIfContended(std::size_t index, const TrialFailure& failure);
  /// Discards the step times of a group that had to be split up.
  void dropSteps(std::size_t index) { entries_[index].stepsMs.clear(); }
  /// Ends the trial and clears its state, so that another candidate can use the index.
  void forget(std::size_t index);

 private:
  struct Entry {
    std::vector<double> stepsMs;
    std::optional<Footprint> footprint;
    std::int64_t steps = 0;  // steps timed in the current process
    bool checked = false;
    bool described = false;
    bool admitted = false;  // the current process is checked and warmed up
  };

  DeviceScheduler::TrialRequest entrant(std::size_t index);
  void check(std::size_t index);
  void takePreparation(std::size_t index, const Preparation& preparation);

  const TrialStarter& starter_;
  RunRecord& record_;
  const RunEnvironment& environment_;
  std::size_t baseline_;
  DeviceScheduler scheduler_;
  std::map<std::size_t, Entry> entries_;
  Checker checker_;
  bool baselineDiverged_ = false;
  std::optional<Footprint> largest_;
  double startSeconds_ = 0;
  double turnSeconds_ = 0;
};

}  // namespace tb
