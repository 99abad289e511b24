#pragma once

#include <map>

#include "core/tuning/evidence_findings.h"
#include "core/tuning/lineup.h"
#include "core/tuning/output_check.h"
#include "core/tuning/trial_starter.h"

namespace tb {

/// Holds each candidate's outputs and gradients against the baseline's. It lets a trial's failures through.
class Checker {
 public:
  Checker(const TrialStarter& starter, RunRecord& record, const Venue& venue, std::size_t baseline)
      : starter_(starter), record_(record), venue_(venue), baseline_(baseline) {}

  /// False if measuring the spread broke the trial. The reference is kept all the same.
  bool recordBaseline(Trial& trial, Words modelDtypes);
  /// A candidate that disagrees gets the status Wrong, and its trial is ended.
  void check(std::size_t index, Lineup& lineup);

 private:
  Precision precisionOf(const Settings& settings) const;
  Precision ownPrecision() const;
  /// Empty if it cannot be found.
  std::string firstDivergingModule(std::size_t index, double tolerance, Lineup& lineup);

  const TrialStarter& starter_;
  RunRecord& record_;
  const Venue& venue_;
  std::size_t baseline_;
  Words modelDtypes_;
  OutputCheck repeat_;
  std::map<Precision, OutputCheck> spreads_;
  bool modulesRecorded_ = false;
};

}  // namespace tb
