#include "core/measure/findings/output_check.h"

#include <cmath>

#include <fmt/core.h>

#include "core/settings/sections/module_entries.h"

namespace tb {
namespace {

/// The margin on the baseline's run-to-run error, which is a single sample and may understate it.
constexpr double kOwnErrorFactor = 5;

std::vector<OutputDistance> judged(std::vector<OutputDistance> outputs, bool gradients) {
  std::erase_if(outputs, [&](const OutputDistance& output) { return output.gradient != gradients; });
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

/// "The output[0]", or "Output logits".
std::string nameOfOutput(const std::string& path) {
  if (path.starts_with("logits for token")) return "The vector of " + path;
  return (path == "output" || path.starts_with("output[") || path.starts_with("output.") ? "The " : "Output ") + path;
}

Finding describeMismatch(const OutputDistance& output, double tolerance) {
  constexpr auto kFailure = Finding::Weight::Failure;
  const char* code = output.gradient ? "gradient_mismatch" : "output_mismatch";
  const std::string subject = output.ofModule
                                  ? (output.gradient ? "The gradient that reaches " : "The output of ") + output.path
                              : output.gradient ? "The gradient of " + output.path
                                                : nameOfOutput(output.path);
  if (!output.sameShape) {
    return {kFailure, code, subject + " is missing on one side, or has another shape.",
            "Do not use these settings with this model."};
  }
  if (!output.finiteAlike) {
    return {kFailure, "non_finite", subject + " has NaN or infinite values where the baseline's differs.",
            "Use a wider dtype: bfloat16 has the range of float32, and float16 does not."};
  }
  const std::string gap = output.floating
                              ? fmt::format("differs from the baseline's by {:.2g}", output.error)
                              : fmt::format("differs from the baseline's in a share of {:.2g}", output.error);
  if (output.newInputs) {
    return {kFailure, code, fmt::format("{} {} on new inputs; the limit is {:.2g}.", subject, gap, tolerance),
            "Capturing or exporting has frozen a value or a branch. Keep whatever depends on the inputs in tensors."};
  }
  return {kFailure, code, fmt::format("{} {}; the limit is {:.2g}.", subject, gap, tolerance),
          fmt::format("`tunebench tune` looks for modules to leave out. Or raise {} if you can accept this error.",
                      output.gradient ? keys::measure::gradient_tolerance : keys::measure::tolerance)};
}

CheckResult unchecked(bool gradients, const std::string& reason, const char* fix) {
  const char* code = gradients ? "gradients_unchecked" : "outputs_unchecked";
  return {false, std::nullopt, {{Finding::Weight::Note, code, reason, fix}}};
}

std::string moduleOf(const OutputDistance& row) {
  return row.ofModule ? row.path : row.gradient ? row.path.substr(0, row.path.rfind('.')) : "";
}

/// Judges either the outputs or the gradients. `outputs` must be non-empty, and hold only one of those kinds.
CheckResult judgeKind(const std::vector<OutputDistance>& outputs, const OutputCheck& repeat, double tolerance) {
  const OutputDistance& worst = worstOf(outputs);
  const char* kind = worst.gradient ? "gradients" : "outputs";
  if (agrees(worst, tolerance) && std::ranges::any_of(outputs, &OutputDistance::hasNan)) {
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
                     fmt::format("The baseline does not reproduce its own {} from the same state and seed, so these "
                                 "cannot be checked.",
                                 kind),
                     "Keep the model's state in buffers, and draw its random numbers from torch.");
  }
  // Report a mismatch on new inputs only if the original inputs match.
  const auto onNewInputs = [](const OutputDistance& output) { return output.newInputs; };
  if (!std::all_of(faults.begin(), faults.end(), onNewInputs)) std::erase_if(faults, onNewInputs);
  const OutputDistance& fault = worstOf(faults);
  return {true,
          fault.sameShape && fault.finiteAlike ? std::optional(fault.error) : std::nullopt,
          {describeMismatch(fault, tolerance)},
          {},
          fault.gradient ? moduleOf(faults.back()) : ""};
}

double worstError(const OutputCheck& check, bool gradients) {
  std::vector<OutputDistance> outputs = judged(check.outputs, gradients);
  std::erase_if(outputs, [](const OutputDistance& one) { return !one.floating; });
  return outputs.empty() ? 0 : worstOf(outputs).error;
}

}  // namespace

Precision lowestPrecision(const Settings& a, const Settings& b, const Words& modelDtypes, bool usesTf32) {
  Words dtypes = modelDtypes;
  for (const Settings* settings : {&a, &b}) {
    for (const Settings& variant : variantsOf(*settings)) {
      dtypes.push_back(variant.get(keys::precision::autocast));
      dtypes.push_back(variant.get(keys::precision::weights));
    }
  }
  if (contains(dtypes, "bfloat16")) return Precision::Bfloat16;
  return contains(dtypes, "float16") || usesTf32 ? Precision::TenBit : Precision::Float32;
}

Tolerances defaultTolerances(Precision precision) {
  if (precision == Precision::Bfloat16) return {3e-2, 1e-1};
  return precision == Precision::TenBit ? Tolerances{1e-2, 5e-2} : Tolerances{1e-4, 1e-3};
}

CheckResult judge(const OutputCheck& check, const OutputCheck& repeat, const Tolerances& tolerances) {
  const std::vector<OutputDistance> outputs = judged(check.outputs, false);
  CheckResult agreement = outputs.empty() ? unchecked(false, "The model returns no tensor that can be compared.",
                                                      "Return tensors in a tuple, dict or dataclass.")
                                          : judgeKind(outputs, repeat, tolerances.output);
  if (agreement.error && !agreement.wrong && !check.unreachable.empty()) {
    agreement = unchecked(
        false, fmt::format("{} holds a tensor that cannot be reached.", nameOfOutput(check.unreachable.front())),
        "Return it in a tuple, dict, dataclass or plain object.");
  }
  if (agreement.wrong || !check.hasGradients()) return agreement;
  const CheckResult gradients = judgeKind(judged(check.outputs, true), repeat, tolerances.gradient);
  agreement.wrong = gradients.wrong;
  agreement.gradientError = gradients.error;
  agreement.faultyModule = gradients.faultyModule;
  agreement.findings.insert(agreement.findings.begin(), gradients.findings.begin(), gradients.findings.end());
  return agreement;
}

CheckResult judgeModules(const OutputCheck& modules, const Tolerances& tolerances) {
  CheckResult agreement{false, worstError(modules, false), {}};
  if (modules.hasGradients()) agreement.gradientError = worstError(modules, true);
  for (const OutputDistance& row : modules.outputs) {
    // From equal inputs, integers still flip where one module both computes scores and chooses among them.
    const double limit = row.gradient || !row.floating ? tolerances.gradient : tolerances.output;
    if (agrees(row, limit)) continue;
    return {true, agreement.error, {describeMismatch(row, limit)}, agreement.gradientError, moduleOf(row)};
  }
  for (const bool gradients : {false, true}) {
    double gain = 0;
    for (const OutputDistance& row : judged(modules.outputs, gradients)) gain += row.gain;
    agreement.wrong |= std::abs(gain) > (gradients ? tolerances.gradient : tolerances.output);
  }
  return agreement;
}

Words suspectModules(const OutputCheck& modules, const Tolerances& tolerances) {
  Words forward, backward;
  for (const OutputDistance& row : modules.outputs) {
    // A wrong gradient that reaches a module was made by whatever used its output, which the row does not name.
    if (row.gradient == row.ofModule ||
        agrees(row, row.gradient || !row.floating ? tolerances.gradient : tolerances.output))
      continue;
    (row.gradient ? backward : forward).push_back(moduleOf(row));
  }
  return forward.empty() ? backward : forward;
}

bool mayHaveCompounded(const OutputCheck& check, double mostOutputError) {
  return std::ranges::all_of(check.outputs, [&](const OutputDistance& one) {
    return agrees(one, one.gradient || !one.floating ? HUGE_VAL : mostOutputError) && !one.hasNan;
  });
}

Finding noteMatchByModule(const OutputCheck& whole) {
  const std::string gradients =
      whole.hasGradients() ? fmt::format(" and its gradients by {:.2g}", worstError(whole, true)) : "";
  return {Finding::Weight::Note, std::string(kByModuleCode),
          fmt::format("On equal inputs, every module is within the limits. This model magnifies rounding, so over a "
                      "whole step its outputs differ by {:.2g}{}.",
                      worstError(whole, false), gradients),
          "To enforce a limit on the whole step, set measure.tolerance and measure.gradient_tolerance."};
}

Finding noteNoModules(const std::string& obstacle) {
  return {Finding::Weight::Note, "modules_unchecked",
          sentence("It could not be compared module by module: " + obstacle),
          "If the model only magnifies rounding, try the same precision in Python, on one device."};
}

Finding describeOtherBatches() {
  return {
      Finding::Weight::Failure, "other_batches",
      "The script gets other samples, or another order, than with the baseline.",
      "Its data set or sampler keeps state of its own, which each worker copies. Leave the data settings as they are."};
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
  constexpr std::size_t kMaxNames = 5;
  Findings findings;
  if (!check.mutated.empty()) {
    Words names = check.mutated;
    if (names.size() > kMaxNames) {
      names.resize(kMaxNames);
      names.push_back(fmt::format("{} more", check.mutated.size() - kMaxNames));
    }
    findings.push_back(
        {Finding::Weight::Note, "mutates_state",
         fmt::format("The model changes {} in place. They were restored to compare outputs.", listed(names, "and"))});
  }
  const auto nan = std::find_if(check.outputs.begin(), check.outputs.end(),
                                [](const auto& one) { return one.hasNan && !one.gradient && !one.newInputs; });
  if (nan != check.outputs.end()) {
    findings.push_back({Finding::Weight::Note, "non_finite", fmt::format("{} holds NaN.", nameOfOutput(nan->path)),
                        "Check the model's inputs and weights."});
  }
  return findings;
}

}  // namespace tb
