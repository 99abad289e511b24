#pragma once

#include <optional>

#include "core/results/result.h"
#include "core/tuning/runner.h"

namespace tb {

/// The largest relative L2 errors that are allowed.
struct Tolerances {
  double output = 0;
  double gradient = 0;
};

Precision lowestPrecision(const Settings& a, const Settings& b, const Words& modelDtypes, bool onGpu);
Tolerances defaultTolerances(Precision precision);

struct Agreement {
  bool wrong = false;
  std::optional<double> error;  // these two are the worst; empty if the check could not tell
  Findings findings;
  std::optional<double> gradientError = {};
  std::string faultyParameter = {};  // of those whose gradient is wrong, the last, which the backward pass meets first
};

/// `repeat` is the baseline's distance from itself: where that is large, a mismatch proves nothing.
Agreement judge(const OutputCheck& check, const OutputCheck& repeat, const Tolerances& tolerances);

// In these three, `spread` is how far the baseline's own results move when each layer is rounded to that precision.

/// Widens the limits as far as the spread predicts, but not to that of a real fault.
Tolerances scaledTolerances(const OutputCheck& spread, Precision precision);
/// Whether even the baseline's own precision moves its gradients beyond their limit.
bool magnifiesOwnRounding(const OutputCheck& spread, Precision own);
/// "Inconclusive", if the outputs agree, and rounding alone moves the gradients too far for theirs to prove anything.
std::optional<Agreement> excuseByConditioning(const OutputCheck& check, const OutputCheck& spread, Precision precision);
Finding noteUnknownSpread();

/// For training that ends in weights that are not finite: a failure, unless the baseline's does too.
Finding describeDivergence(bool baselineToo);

/// What a model's own behaviour means for the measurement.
Findings noteBehaviour(const OutputCheck& check);

}  // namespace tb
