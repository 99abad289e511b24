#include "core/tuning/checker.h"

#include "core/settings/rank_rules.h"
#include "core/tuning/backend_findings.h"
#include "core/tuning/rank_findings.h"

namespace tb {

void Checker::recordBaseline(Trial& trial, Words modelDtypes) {
  modelDtypes_ = std::move(modelDtypes);
  repeat_ = trial.recordReference();
  record_.addFindings(baseline_, noteBehaviour(repeat_));
}

void Checker::check(std::size_t index, std::unique_ptr<Trial>& trial) {
  CandidateResult& candidate = record_[index];
  const Settings& reference = record_[baseline_].settings;
  const Conditions& conditions = record_.result().conditions;
  const Precision precision = lowestPrecision(candidate.settings, reference, modelDtypes_, venue_.onGpu);
  Tolerances tolerances = defaultTolerances(precision);
  const double lossy = quantizationTolerance(candidate.settings, reference);
  tolerances.output = std::max(tolerances.output, lossy);
  if (const auto limit = conditions["measure.tolerance"].number()) {
    tolerances = {*limit, std::max(*limit, *limit * tolerances.gradient / tolerances.output)};
  }
  const auto chosenForGradients = conditions["measure.gradient_tolerance"].number();
  tolerances.gradient = chosenForGradients.value_or(tolerances.gradient);

  OutputCheck check = trial->compareWithReference(false);
  Agreement agreement = judge(check, repeat_, tolerances);
  const auto mayBeExcused = [&] { return agreement.wrong && agreement.findings.front().code != "non_finite"; };
  // Different dropout masks are no error. The first try, where it passes, has checked the very code that is timed.
  if (mayBeExcused() && repeat_.usesRandomness) {
    check = trial->compareWithReference(true);
    agreement = judge(check, repeat_, tolerances);
  }
  // Nor is what the model itself makes of a batch that is cut otherwise.
  if (mayBeExcused() && check.otherParts) {
    check = trial->compareInReferenceParts(repeat_.usesRandomness);
    agreement = judge(check, repeat_, tolerances);
    if (!agreement.wrong) record_.addFindings(index, {noteOtherParts()});
  }
  // A limit that the user chose is not widened, nor is one for quantization, whose error is not rounding's.
  const bool chosen =
      !conditions["measure.tolerance"].isNull() || (chosenForGradients && !agreement.faultyParameter.empty());
  if (mayBeExcused() && lossy == 0 && !chosen) {
    const Precision own = lowestPrecision(reference, reference, modelDtypes_, venue_.onGpu);
    const auto excused = excuseByConditioning(check, rounding(), own, precision);
    if (!excused) tolerances = scaledTolerances(rounding(), own, precision);
    tolerances.gradient = chosenForGradients.value_or(tolerances.gradient);
    agreement = excused.value_or(judge(check, repeat_, tolerances));
  }
  candidate.outputError = agreement.error;
  candidate.outputTolerance = tolerances.output;
  candidate.gradientError = agreement.gradientError;
  if (check.hasGradients()) candidate.gradientTolerance = tolerances.gradient;
  if (agreement.wrong) {
    candidate.status = Status::Wrong;
    trial.reset();
    candidate.divergesAt = agreement.faultyParameter.empty()
                               ? firstDivergingModule(index, tolerances.output)
                               : agreement.faultyParameter.substr(0, agreement.faultyParameter.rfind('.'));
    if (!candidate.divergesAt.empty())
      agreement.findings.front().message += " It first diverges in " + candidate.divergesAt + ".";
  }
  record_.addFindings(index, agreement.findings);
}

std::string Checker::firstDivergingModule(std::size_t index, double tolerance) {
  if (record_[index].settings.isChanged("runtime") || record_[baseline_].settings.isChanged("runtime"))
    return {};  // an export has no modules left
  if (meshText(record_[index].settings) != meshText(record_[baseline_].settings)) return {};  // nor the same slices
  const auto prepared = [&](std::size_t whose) {
    auto trial = starter_.start(whose, Purpose::Locating, "checking");
    trial->prepare();
    return trial;
  };
  try {
    if (!modulesRecorded_) prepared(baseline_)->recordReference();
    modulesRecorded_ = true;
    const OutputCheck modules = prepared(index)->compareWithReference(false);
    for (const OutputDistance& module : modules.outputs) {
      if (module.sameShape && (!module.finiteAlike || module.error > tolerance)) return module.path;
    }
  } catch (const TrialFailure&) {  // NOLINT(bugprone-empty-catch): hooks can break a model that runs without them
  }
  return {};
}

const OutputCheck& Checker::rounding() {
  if (rounding_) return *rounding_;
  rounding_.emplace();
  try {
    const auto trial = starter_.startPlain(Purpose::Float64);
    trial->prepare();
    rounding_ = trial->compareWithReference(repeat_.usesRandomness);
  } catch (const TrialFailure&) {  // NOLINT(bugprone-empty-catch): the log has the cause, and the mismatch stands
  }
  return *rounding_;
}

}  // namespace tb
