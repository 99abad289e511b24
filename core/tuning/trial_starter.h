#pragma once

#include <memory>

#include "core/tuning/run_record.h"

namespace tb {

/// Starts a run's processes, each with a candidate's log, and reports their phases.
class TrialStarter {
 public:
  TrialStarter(Runner& runner, RunRecord& record, std::size_t baseline)
      : runner_(runner), record_(record), baseline_(baseline) {}

  std::unique_ptr<Trial> start(std::size_t index, Purpose purpose) const;
  /// With PyTorch's defaults, to learn something about the model itself. It writes to the baseline's log.
  std::unique_ptr<Trial> startPlain(Purpose purpose) const;

 private:
  std::unique_ptr<Trial> start(std::size_t index, TrialSpec spec, const char* shownPhase) const;
  bool needsNewInputs(std::size_t index) const;

  Runner& runner_;
  RunRecord& record_;
  std::size_t baseline_;
};

}  // namespace tb
