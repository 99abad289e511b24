#pragma once

#include <map>
#include <optional>
#include <vector>

#include "core/tuning/checker.h"
#include "core/tuning/lineup.h"

namespace tb {

/// The candidates' processes, each in the seat of its index. Each step takes the runner's facts into the record, and
/// lets a TrialFailure or Crowded through to the caller.
class Contestants {
 public:
  Contestants(const TrialStarter& starter, RunRecord& record, const Venue& venue, std::size_t baseline);

  Lineup& lineup() { return lineup_; }
  /// As measured, or else as the largest so far.
  Footprint footprintOf(std::size_t index) const;
  /// Whether it is running, or could be beside those that are.
  bool haveRoomFor(std::size_t index) const;

  bool preparesBesideOthers(std::size_t index) const;
  bool hasChecked(std::size_t index) { return entries_[index].checked; }

  /// Comes first. Loads the baseline, and says what the run will need. It does nothing the second time.
  void size();
  /// A head start for those that admit() is about to be given, in that order.
  void prepareTogether(const std::vector<std::size_t>& indices, double seconds);
  /// Starts and warms up the candidate unless it is running. The first time, its outputs are checked, so the baseline
  /// must come first. A candidate with wrong outputs gets that status and is ended.
  void admit(std::size_t index);
  /// Takes one turn, and gives its median step in milliseconds.
  double timeTurn(std::size_t index);
  void measureLatency(std::size_t index);
  /// Takes in what happened while it was timed. The baseline comes first here too.
  void debrief(std::size_t index);
  void takeEvidence(std::size_t index, const Evidence& evidence);

  /// Ends the trial. True if its company may be the cause, in which case they will be seated further apart.
  bool blameCompany(std::size_t index, const TrialFailure& failure);
  /// Of steps that were timed in a company that did not hold.
  void dropSteps(std::size_t index) { entries_[index].stepsMs.clear(); }
  /// For an index that will be another candidate's.
  void forget(std::size_t index);

 private:
  struct Entry {
    std::vector<double> stepsMs;
    std::optional<Footprint> footprint;
    bool checked = false;
    bool described = false;
    bool admitted = false;  // of the process that is running, if any is
  };

  Lineup::Entrant entrant(std::size_t index);
  void check(std::size_t index);
  void takePreparation(std::size_t index, const Preparation& preparation);

  const TrialStarter& starter_;
  RunRecord& record_;
  const Venue& venue_;
  std::size_t baseline_;
  Lineup lineup_;
  std::map<std::size_t, Entry> entries_;
  Checker checker_;
  bool baselineDiverged_ = false;
  std::optional<Footprint> largest_;
};

}  // namespace tb
