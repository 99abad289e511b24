#include "core/tuning/output_check.h"

#include <fmt/core.h>

namespace tb {
namespace {

constexpr double kFloat32Tolerance = 1e-4;
constexpr double kTenBitTolerance = 1e-2;  // float16 and TF32 have the same mantissa
constexpr double kBfloat16Tolerance = 3e-2;
/// The baseline's distance from itself is a single draw, so another may be somewhat larger.
constexpr double kOwnErrorFactor = 5;

/// Integer outputs, such as an argmax, flip on near ties, so they are judged only where there is nothing else.
std::vector<OutputDistance> judged(std::vector<OutputDistance> outputs) {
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
  if (!output.sameShape) {
    return {kFailure, "output_mismatch",
            fmt::format("Output {} is missing on one side, or has another shape.", output.path),
            "Do not use these settings with this model."};
  }
  if (!output.finiteAlike) {
    return {kFailure, "non_finite",
            fmt::format("Output {} has NaN or infinite values where the baseline's differs.", output.path),
            "Use a wider dtype: bfloat16 has the range of float32, and float16 does not."};
  }
  return {kFailure, "output_mismatch",
          fmt::format("Output {} differs from the baseline's by {:.2g}; the limit is {:.2g}.", output.path,
                      output.error, tolerance),
          "Keep the sensitive part of the model in float32, or raise measure.tolerance if you can accept this error."};
}

Agreement unchecked(const char* reason, const char* fix) {
  return {false, std::nullopt, {{Finding::Weight::Note, "outputs_unchecked", reason, fix}}};
}

}  // namespace

double defaultTolerance(const Settings& a, const Settings& b, const Words& modelDtypes, bool onGpu) {
  Words dtypes = modelDtypes;
  bool tf32 = false;
  for (const Settings* settings : {&a, &b}) {
    dtypes.push_back((*settings)["precision.autocast"].text());
    dtypes.push_back((*settings)["precision.weights"].text());
    tf32 |= onGpu && (*settings)["precision.tf32"] != Value(false);  // convolutions use it by default
  }
  if (contains(dtypes, "bfloat16")) return kBfloat16Tolerance;
  return contains(dtypes, "float16") || tf32 ? kTenBitTolerance : kFloat32Tolerance;
}

Agreement judgeOutputs(const OutputCheck& check, const OutputCheck& repeat, double tolerance) {
  const std::vector<OutputDistance> outputs = judged(check.outputs);
  if (outputs.empty()) {
    return unchecked("The model returns no tensor that can be compared.",
                     "Return tensors in a tuple, dict or dataclass.");
  }
  const OutputDistance& worst = worstOf(outputs);
  if (agrees(worst, tolerance) && worst.hasNan) {
    return unchecked("The baseline's outputs hold NaN too, so agreement proves little.",
                     "Give the model valid inputs.");
  }
  if (agrees(worst, tolerance)) return {false, worst.error, {}};

  // An output is excused only as far as the baseline differs from itself in that same output.
  const auto excused = [&](const OutputDistance& output) {
    return agrees(output, tolerance) ||
           std::any_of(repeat.outputs.begin(), repeat.outputs.end(), [&](const OutputDistance& own) {
             const bool comparable = output.sameShape && output.error <= kOwnErrorFactor * own.error;
             return own.path == output.path && output.finiteAlike && !agrees(own, tolerance) &&
                    (comparable || !own.sameShape);
           });
  };
  std::vector<OutputDistance> faults = outputs;
  std::erase_if(faults, excused);
  if (faults.empty()) {
    return unchecked(
        "The baseline does not repeat its own outputs from the same state and seed, so these cannot be checked.",
        "Keep the model's state in buffers, and draw its random numbers from torch.");
  }
  const OutputDistance& fault = worstOf(faults);
  return {true,
          fault.sameShape && fault.finiteAlike ? std::optional(fault.error) : std::nullopt,
          {describeMismatch(fault, tolerance)}};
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
  const auto nan = std::find_if(check.outputs.begin(), check.outputs.end(), [](const auto& one) { return one.hasNan; });
  if (nan != check.outputs.end()) {
    findings.push_back({Finding::Weight::Note, "non_finite", fmt::format("Output {} holds NaN.", nan->path),
                        "Check the model's inputs and weights."});
  }
  return findings;
}

}  // namespace tb
