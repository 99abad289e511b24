#pragma once

#include <optional>

#include "core/results/result.h"
#include "core/tuning/runner.h"

namespace tb {

/// The largest relative L2 error allowed between two candidates, from the lowest precision that either of them uses.
double defaultTolerance(const Settings& a, const Settings& b, const Words& modelDtypes, bool onGpu);

struct Agreement {
  bool wrong = false;
  std::optional<double> error;  // the worst; empty if the check could not tell
  Findings findings;
};

/// `repeat` is the baseline's distance from itself: where that is large, a mismatch proves nothing.
Agreement judgeOutputs(const OutputCheck& check, const OutputCheck& repeat, double tolerance);

/// For training that ends in weights that are not finite: a failure, unless the baseline's does too.
Finding describeDivergence(bool baselineToo);

/// What a model's own behaviour means for the measurement.
Findings noteBehaviour(const OutputCheck& check);

}  // namespace tb
