#pragma once

#include <memory>

#include "core/tuning/run_record.h"

namespace tb {

/// Starts a run's processes, each with a candidate's log, and reports their phases.
class TrialStarter {
 public:
  TrialStarter(Runner& runner, RunRecord& record, std::size_t baseline)
      : runner_(runner), record_(record), baseline_(baseline) {}

  /// `shownPhase` is reported in place of the trial's own.
  std::unique_ptr<Trial> start(std::size_t index, Purpose purpose, const char* shownPhase = nullptr) const;
  std::unique_ptr<Trial> startAt(std::size_t index, std::int64_t batchSize) const;
  /// With PyTorch's defaults, to learn something about the model itself. It writes to the baseline's log.
  std::unique_ptr<Trial> startPlain() const;

  /// For when the candidates are not all known yet.
  void alwaysGiveBaselineNewInputs() { baselineNeedsNewInputs_ = true; }
  /// Of the rivals' trials that start from now on.
  void limitPhases(std::optional<double> seconds) { phaseSeconds_ = seconds; }

 private:
  std::unique_ptr<Trial> start(std::size_t index, TrialSpec spec, const char* shownPhase) const;
  bool needsNewInputs(std::size_t index) const;

  Runner& runner_;
  RunRecord& record_;
  std::size_t baseline_;
  bool baselineNeedsNewInputs_ = false;
  std::optional<double> phaseSeconds_;
};

}  // namespace tb
