#pragma once

#include <memory>

#include "core/measure/schedule/run_record.h"

namespace tb {

/// Starts a run's trials, each writing to its candidate's log, and reports their phases as progress.
class TrialStarter {
 public:
  TrialStarter(Runner& runner, RunRecord& record, std::size_t baseline)
      : runner_(runner), record_(record), baseline_(baseline) {}

  /// Starts a candidate's trial. `shownPhase`, if given, is reported instead of the trial's own phases.
  std::unique_ptr<Trial> start(std::size_t index, Purpose purpose, const char* shownPhase = nullptr) const;
  std::unique_ptr<Trial> startAt(std::size_t index, std::int64_t batchSize) const;
  /// Starts a trial with PyTorch's defaults, to analyse the model itself. It writes to the baseline's log.
  std::unique_ptr<Trial> startPlain() const;

  /// Makes the baseline record outputs on new inputs too, since a search may add candidates that need them.
  void alwaysGiveBaselineNewInputs() { baselineNeedsNewInputs_ = true; }
  /// Sets a warm-up deadline, `seconds` from this call, for rivals' trials started later. Empty removes it.
  void limitWarmingUp(std::optional<double> seconds);

 private:
  std::unique_ptr<Trial> start(std::size_t index, TrialSpec spec, const char* shownPhase) const;
  bool needsNewInputs(std::size_t index) const;

  Runner& runner_;
  RunRecord& record_;
  std::size_t baseline_;
  bool baselineNeedsNewInputs_ = false;
  std::optional<std::chrono::steady_clock::time_point> deadline_;
};

}  // namespace tb
