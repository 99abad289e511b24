#pragma once

#include <optional>

#include "core/results/result.h"
#include "core/tuning/runner.h"

namespace tb {

enum class Precision { Float32, TenBit, Bfloat16 };  // float16 and TF32 have the same mantissa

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

// In these two, `rounding` is the distance of the baseline, which has the precision `own`, from the model in float64.

/// Widens the limits as far as the baseline's own error predicts, but not to that of a real fault.
Tolerances scaledTolerances(const OutputCheck& rounding, Precision own, Precision compared);
/// "Inconclusive", if the baseline is itself too far off for a mismatch to prove anything.
std::optional<Agreement> excuseByConditioning(const OutputCheck& check, const OutputCheck& rounding, Precision own,
                                              Precision compared);

/// For training that ends in weights that are not finite: a failure, unless the baseline's does too.
Finding describeDivergence(bool baselineToo);

/// What a model's own behaviour means for the measurement.
Findings noteBehaviour(const OutputCheck& check);

}  // namespace tb
