#include "core/measure/verdict/eligibility.h"

#include "core/backends/backend.h"
#include "core/measure/findings/output_check.h"

namespace tb {
namespace {

/// Whether a stored candidate passed only because its result file has a tolerance wider than this release allows.
bool passedOnlyAGrownLimit(const RunResult& result, const CandidateResult& candidate, const Settings& baseline) {
  if (candidate.stepsSeen || !candidate.outputTolerance || result.conditions.isChanged(keys::measure::tolerance) ||
      quantizationTolerance(candidate.settings, baseline) > 0)
    return false;
  Precision precision = lowestPrecision(candidate.settings, baseline, {}, false);
  // The model's own dtype and TF32 are not stored, but show in the limit.
  for (const Precision lower : {Precision::TenBit, Precision::Bfloat16}) {
    if (*candidate.outputTolerance >= defaultTolerances(lower).output) precision = std::max(precision, lower);
  }
  const Tolerances stated = defaultTolerances(precision);
  return candidate.outputError > stated.output ||
         candidate.gradientError > result.conditions.get(keys::measure::gradient_tolerance).value_or(stated.gradient);
}

}  // namespace

std::optional<std::string> whyUnverified(const RunResult& result, const CandidateResult& candidate) {
  const CandidateResult* baseline = result.find(result.baseline);
  if (baseline == nullptr || baseline == &candidate) return std::nullopt;
  if (candidate.has("outputs_unchecked")) return "its outputs could not be checked";
  if (candidate.has("gradients_unchecked")) return "its gradients could not be checked";
  if (candidate.status != Status::Ok && candidate.status != Status::Pending && !candidate.outputError)
    return "it never reached the check";
  if (passedOnlyAGrownLimit(result, candidate, baseline->settings)) return "it passed only under a widened limit";
  return std::nullopt;
}

std::optional<std::string> whyIneligible(const RunResult& result, const CandidateResult& candidate) {
  if (candidate.fellBack()) return "some settings did not take effect";
  if (candidate.has(kSlowsDownCode)) return "it slows down as it runs";
  if (candidate.has(kUnconfirmedCode)) return "its speed-up could not be confirmed";
  return result.conditions.get(keys::measure::accept_unchecked) ? std::nullopt : whyUnverified(result, candidate);
}

}  // namespace tb
