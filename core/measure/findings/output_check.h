#pragma once

#include <optional>

#include "core/measure/facts/runner.h"
#include "core/results/result.h"

namespace tb {

enum class Precision { Float32, TenBit, Bfloat16 };  // float16 and TF32 have the same mantissa

/// The largest relative L2 errors that are allowed.
struct Tolerances {
  double output = 0;
  double gradient = 0;
};

Precision lowestPrecision(const Settings& a, const Settings& b, const Words& modelDtypes, bool usesTf32);
Tolerances defaultTolerances(Precision precision);

struct CheckResult {
  bool wrong = false;
  std::optional<double> error;  // worst output error, as gradientError is for gradients; empty if unknown
  Findings findings;
  std::optional<double> gradientError = {};
  std::string faultyModule = {};  // where the step first diverges, if that can be told
  Words suspects = {};            // see suspectModules()
};

/// Judges outputs and gradients. `repeat` is the baseline against itself: a mismatch that it also has is inconclusive.
CheckResult judge(const OutputCheck& check, const OutputCheck& repeat, const Tolerances& tolerances);

/// Judges a module-by-module check. It fails on the first module over its limit, or if the modules' gains add up.
CheckResult judgeModules(const OutputCheck& modules, const Tolerances& tolerances);
/// The modules whose outputs are over the limit on equal inputs or, if there are none, whose weights' gradients are.
Words suspectModules(const OutputCheck& modules, const Tolerances& tolerances);
/// Whether the whole step's errors are small enough to be rounding that compounded across modules.
bool mayHaveCompounded(const OutputCheck& check, double mostOutputError);
Finding noteMatchByModule(const OutputCheck& whole);
Finding describeOtherBatches();
Finding noteNoModules(const std::string& obstacle);

/// The finding for training that leaves NaN or infinite weights: a failure, or a note if the baseline's does too.
Finding describeDivergence(bool baselineToo);

/// Notes on the model's own behaviour: state that it changes in place, and NaN in its outputs.
Findings noteBehaviour(const OutputCheck& check);

}  // namespace tb
