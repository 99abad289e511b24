#include "core/tuning/output_check.h"

#include <fmt/core.h>

namespace tb {
namespace {

/// The baseline's distance from itself is a single draw, so another may be somewhat larger.
constexpr double kOwnErrorFactor = 5;
/// A real fault gives an error of about 1.
constexpr double kWidestGradientTolerance = 0.5;
constexpr double kMostOutputGrowth = 3;
/// Rounding inside a layer, which the spread lacks, adds to a sound candidate's error. docs/measuring.md has figures.
constexpr double kSpreadMargin = 4;

/// Integer outputs, such as an argmax, flip on near ties, so they are judged only where there is nothing else.
std::vector<OutputDistance> judged(std::vector<OutputDistance> outputs, bool gradients) {
  std::erase_if(outputs, [&](const OutputDistance& output) { return output.gradient != gradients; });
  const auto isInteger = [](const OutputDistance& output) { return !output.floating; };
  if (!std::all_of(outputs.begin(), outputs.end(), isInteger)) std::erase_if(outputs, isInteger);
  return outputs;
}

const OutputDistance& worstOf(const std::vector<OutputDistance>& outputs) {
  const auto badness = [](const OutputDistance& one) {
    return std::tuple(!one.sameShape, !one.finiteAlike, one.error);
  };
  return *std::max_element(outputs.begin(), outputs.end(),
                           [&](const auto& a, const auto& b) { return badness(a) < badness(b); });
}

bool agrees(const OutputDistance& output, double tolerance) {
  return output.sameShape && output.finiteAlike && output.error <= tolerance;
}

Finding describeMismatch(const OutputDistance& output, double tolerance) {
  constexpr auto kFailure = Finding::Weight::Failure;
  const char* code = output.gradient ? "gradient_mismatch" : "output_mismatch";
  const std::string subject = (output.gradient ? "The gradient of " : "Output ") + output.path;
  if (!output.sameShape) {
    return {kFailure, code, subject + " is missing on one side, or has another shape.",
            "Do not use these settings with this model."};
  }
  if (!output.finiteAlike) {
    return {kFailure, "non_finite", subject + " has NaN or infinite values where the baseline's differs.",
            "Use a wider dtype: bfloat16 has the range of float32, and float16 does not."};
  }
  const std::string gap = fmt::format("differs from the baseline's by {:.2g}", output.error);
  if (output.newInputs) {
    return {kFailure, code, fmt::format("{} {} on new inputs; the limit is {:.2g}.", subject, gap, tolerance),
            "Capturing or exporting has frozen a value or a branch. Keep whatever depends on the inputs in tensors."};
  }
  return {kFailure, code, fmt::format("{} {}; the limit is {:.2g}.", subject, gap, tolerance),
          fmt::format("Keep the sensitive part of the model in float32, or raise {} if you can accept this error.",
                      output.gradient ? "measure.gradient_tolerance" : "measure.tolerance")};
}

Agreement unchecked(bool gradients, const std::string& reason, const char* fix) {
  const char* code = gradients ? "gradients_unchecked" : "outputs_unchecked";
  return {false, std::nullopt, {{Finding::Weight::Note, code, reason, fix}}};
}

/// All of `outputs` are of one kind, and there is at least one.
Agreement judgeKind(const std::vector<OutputDistance>& outputs, const OutputCheck& repeat, double tolerance) {
  const OutputDistance& worst = worstOf(outputs);
  const char* kind = worst.gradient ? "gradients" : "outputs";
  if (agrees(worst, tolerance) && worst.hasNan) {
    return unchecked(worst.gradient, fmt::format("The baseline's {} hold NaN too, so agreement proves little.", kind),
                     "Give the model valid inputs.");
  }
  if (agrees(worst, tolerance)) return {false, worst.error, {}};

  // An output is excused only as far as the baseline differs from itself in that same output.
  const auto excused = [&](const OutputDistance& output) {
    return agrees(output, tolerance) ||
           std::any_of(repeat.outputs.begin(), repeat.outputs.end(), [&](const OutputDistance& own) {
             const bool comparable = output.sameShape && output.error <= kOwnErrorFactor * own.error;
             return own.gradient == output.gradient && own.path == output.path && output.finiteAlike &&
                    !agrees(own, tolerance) && (comparable || !own.sameShape);
           });
  };
  std::vector<OutputDistance> faults = outputs;
  std::erase_if(faults, excused);
  if (faults.empty()) {
    return unchecked(worst.gradient,
                     fmt::format("The baseline does not repeat its own {} from the same state and seed, so these "
                                 "cannot be checked.",
                                 kind),
                     "Keep the model's state in buffers, and draw its random numbers from torch.");
  }
  // New inputs are blamed only where the old ones agree.
  const auto onNewInputs = [](const OutputDistance& output) { return output.newInputs; };
  if (!std::all_of(faults.begin(), faults.end(), onNewInputs)) std::erase_if(faults, onNewInputs);
  const OutputDistance& fault = worstOf(faults);
  return {true,
          fault.sameShape && fault.finiteAlike ? std::optional(fault.error) : std::nullopt,
          {describeMismatch(fault, tolerance)},
          {},
          fault.gradient ? faults.back().path : ""};
}

double worstError(const OutputCheck& check, bool gradients) {
  const std::vector<OutputDistance> outputs = judged(check.outputs, gradients);
  return outputs.empty() ? 0 : worstOf(outputs).error;
}

}  // namespace

Precision lowestPrecision(const Settings& a, const Settings& b, const Words& modelDtypes, bool onGpu) {
  Words dtypes = modelDtypes;
  bool tf32 = false;
  for (const Settings* settings : {&a, &b}) {
    dtypes.push_back((*settings)["precision.autocast"].text());
    dtypes.push_back((*settings)["precision.weights"].text());
    tf32 |= onGpu && (*settings)["precision.tf32"] != Value(false);  // convolutions use it by default
  }
  if (contains(dtypes, "bfloat16")) return Precision::Bfloat16;
  return contains(dtypes, "float16") || tf32 ? Precision::TenBit : Precision::Float32;
}

Tolerances defaultTolerances(Precision precision) {
  if (precision == Precision::Bfloat16) return {3e-2, 1e-1};
  return precision == Precision::TenBit ? Tolerances{1e-2, 5e-2} : Tolerances{1e-4, 1e-3};
}

Agreement judge(const OutputCheck& check, const OutputCheck& repeat, const Tolerances& tolerances) {
  const std::vector<OutputDistance> outputs = judged(check.outputs, false);
  Agreement agreement = outputs.empty() ? unchecked(false, "The model returns no tensor that can be compared.",
                                                    "Return tensors in a tuple, dict or dataclass.")
                                        : judgeKind(outputs, repeat, tolerances.output);
  if (agreement.wrong || !check.hasGradients()) return agreement;
  const Agreement gradients = judgeKind(judged(check.outputs, true), repeat, tolerances.gradient);
  agreement.wrong = gradients.wrong;
  agreement.gradientError = gradients.error;
  agreement.faultyParameter = gradients.faultyParameter;
  agreement.findings.insert(agreement.findings.begin(), gradients.findings.begin(), gradients.findings.end());
  return agreement;
}

Tolerances scaledTolerances(const OutputCheck& spread, Precision precision) {
  const auto [output, gradient] = defaultTolerances(precision);
  return {std::clamp(kSpreadMargin * worstError(spread, false), output, kMostOutputGrowth * output),
          std::clamp(kSpreadMargin * worstError(spread, true), gradient, kWidestGradientTolerance)};
}

bool magnifiesOwnRounding(const OutputCheck& spread, Precision own) {
  return worstError(spread, true) > defaultTolerances(own).gradient;
}

std::optional<Agreement> excuseByConditioning(const OutputCheck& check, const OutputCheck& spread,
                                              Precision precision) {
  const std::vector<OutputDistance> outputs = judged(check.outputs, false);
  const std::vector<OutputDistance> gradients = judged(check.outputs, true);
  if (outputs.empty() || gradients.empty()) return std::nullopt;
  const Tolerances widest = scaledTolerances(spread, precision);
  const OutputDistance& worst = worstOf(gradients);
  const double predicted = worstError(spread, true);
  // Outputs that rounding ruins are wrong, however well that was foreseen.
  if (!agrees(worstOf(outputs), widest.output) || agrees(worst, widest.gradient) ||
      !agrees(worst, kSpreadMargin * predicted))
    return std::nullopt;
  Agreement excused = unchecked(
      true,
      fmt::format("Inconclusive: its gradients differ from the baseline's by {:.2g}, but this model magnifies "
                  "rounding. Rounding each layer moves the baseline's own by {:.2g}.",
                  worst.error, predicted),
      "Confirm it with a short job of your own.");
  excused.error = worstOf(outputs).error;
  return excused;
}

Finding noteUnknownSpread() {
  return {Finding::Weight::Note, "spread_unknown", "It is unknown how much this model magnifies rounding.",
          "That takes a baseline in Python which runs with noise on its layers. Its log may say more."};
}

Finding describeDivergence(bool baselineToo) {
  if (baselineToo) {
    return {Finding::Weight::Note, "non_finite", "Training left NaN or infinite weights, as it does for the baseline.",
            "Check the model's inputs and loss."};
  }
  return {Finding::Weight::Failure, "non_finite",
          "Training left NaN or infinite weights, where the baseline's stay finite.",
          "Keep the weights in float32 or bfloat16, and scale the loss under float16 autocast."};
}

Findings noteBehaviour(const OutputCheck& check) {
  constexpr std::size_t kMostNames = 5;
  Findings findings;
  if (!check.mutated.empty()) {
    Words names = check.mutated;
    if (names.size() > kMostNames) {
      names.resize(kMostNames);
      names.push_back(fmt::format("{} more", check.mutated.size() - kMostNames));
    }
    findings.push_back(
        {Finding::Weight::Note, "mutates_state",
         fmt::format("The model changes {} in place. They were restored to compare outputs.", listed(names, "and"))});
  }
  const auto nan = std::find_if(check.outputs.begin(), check.outputs.end(),
                                [](const auto& one) { return one.hasNan && !one.gradient && !one.newInputs; });
  if (nan != check.outputs.end()) {
    findings.push_back({Finding::Weight::Note, "non_finite", fmt::format("Output {} holds NaN.", nan->path),
                        "Check the model's inputs and weights."});
  }
  return findings;
}

}  // namespace tb
