#include "core/tuning/checker.h"

#include "core/settings/rank_rules.h"
#include "core/tuning/backend_findings.h"
#include "core/tuning/rank_findings.h"

namespace tb {

bool Checker::recordBaseline(Trial& trial, Words modelDtypes) {
  modelDtypes_ = std::move(modelDtypes);
  repeat_ = trial.recordReference();
  record_.addFindings(baseline_, noteBehaviour(repeat_));
  // Now, since the baseline may not be running when a rival needs it.
  std::set<Precision> precisions;
  for (const CandidateResult& one : record_.result().candidates) {
    if (one.status == Status::Pending && &one != &record_[baseline_]) precisions.insert(precisionOf(one.settings));
  }
  if (record_.result().search) precisions = {precisionOf({}), Precision::TenBit, Precision::Bfloat16};
  if (repeat_.hasGradients() && !precisions.empty()) precisions.insert(ownPrecision());
  if (!record_.result().conditions["measure.tolerance"].isNull()) return true;
  try {
    for (const Precision precision : precisions) spreads_[precision] = trial.measureSpread(precision);
  } catch (const TrialFailure&) {
    return false;  // the noise is ours, so the model is not to blame
  }
  return true;
}

Precision Checker::precisionOf(const Settings& settings) const {
  return lowestPrecision(settings, record_[baseline_].settings, modelDtypes_, venue_.onGpu);
}

Precision Checker::ownPrecision() const {
  return lowestPrecision({}, record_[baseline_].settings, modelDtypes_, false);  // TF32 may touch none of it
}

void Checker::check(std::size_t index, Lineup& lineup) {
  Trial& trial = lineup.use(index);
  CandidateResult& candidate = record_[index];
  const Settings& reference = record_[baseline_].settings;
  const Conditions& conditions = record_.result().conditions;
  const Precision precision = precisionOf(candidate.settings);
  Tolerances tolerances = defaultTolerances(precision);
  const double lossy = quantizationTolerance(candidate.settings, reference);
  tolerances.output = std::max(tolerances.output, lossy);
  if (const auto limit = conditions["measure.tolerance"].number()) {
    tolerances = {*limit, std::max(*limit, *limit * tolerances.gradient / tolerances.output)};
  }
  const auto chosenForGradients = conditions["measure.gradient_tolerance"].number();
  tolerances.gradient = chosenForGradients.value_or(tolerances.gradient);

  OutputCheck check = trial.compareWithReference(false);
  Agreement agreement = judge(check, repeat_, tolerances);
  const auto mayBeExcused = [&] { return agreement.wrong && agreement.findings.front().code != "non_finite"; };
  // Different dropout masks are no error. The first try, where it passes, has checked the very code that is timed.
  if (mayBeExcused() && repeat_.usesRandomness) {
    check = trial.compareWithReference(true);
    agreement = judge(check, repeat_, tolerances);
  }
  // Nor is what the model itself makes of a batch that is cut otherwise.
  if (mayBeExcused() && check.otherParts) {
    check = trial.compareInReferenceParts(repeat_.usesRandomness);
    agreement = judge(check, repeat_, tolerances);
    if (!agreement.wrong) record_.addFindings(index, {noteOtherParts()});
  }
  // A limit that the user chose is not widened, nor is one for quantization, whose error is not rounding's.
  const bool chosen =
      !conditions["measure.tolerance"].isNull() || (chosenForGradients && !agreement.faultyParameter.empty());
  if (mayBeExcused() && lossy == 0 && !chosen) {
    const OutputCheck& spread = spreads_[precision];
    const auto excused = magnifiesOwnRounding(spreads_[ownPrecision()], ownPrecision())
                             ? excuseByConditioning(check, spread, precision)
                             : std::nullopt;
    tolerances = scaledTolerances(spread, precision);
    tolerances.gradient = chosenForGradients.value_or(tolerances.gradient);
    agreement = excused.value_or(judge(check, repeat_, tolerances));
    if (agreement.wrong && spread.outputs.empty()) agreement.findings.push_back(noteUnknownSpread());
  }
  candidate.outputError = agreement.error;
  candidate.outputTolerance = tolerances.output;
  candidate.gradientError = agreement.gradientError;
  if (check.hasGradients()) candidate.gradientTolerance = tolerances.gradient;
  if (agreement.wrong) {
    candidate.status = Status::Wrong;
    lineup.end(index);
    candidate.divergesAt = agreement.faultyParameter.empty()
                               ? firstDivergingModule(index, tolerances.output, lineup)
                               : agreement.faultyParameter.substr(0, agreement.faultyParameter.rfind('.'));
    if (!candidate.divergesAt.empty())
      agreement.findings.front().message += " It first diverges in " + candidate.divergesAt + ".";
  }
  record_.addFindings(index, agreement.findings);
}

std::string Checker::firstDivergingModule(std::size_t index, double tolerance, Lineup& lineup) {
  if (record_[index].settings.isChanged("runtime") || record_[baseline_].settings.isChanged("runtime"))
    return {};  // an export has no modules left
  if (meshText(record_[index].settings) != meshText(record_[baseline_].settings)) return {};  // nor the same slices
  const auto prepared = [&](std::size_t whose) {
    auto trial = starter_.start(whose, Purpose::Locating, "checking");
    trial->prepare();
    return trial;
  };
  try {
    lineup.makeRoomForVisitor();
    if (!modulesRecorded_) prepared(baseline_)->recordReference();
    modulesRecorded_ = true;
    const OutputCheck modules = prepared(index)->compareWithReference(false);
    for (const OutputDistance& module : modules.outputs) {
      if (module.sameShape && (!module.finiteAlike || module.error > tolerance)) return module.path;
    }
  } catch (const TrialFailure&) {  // NOLINT(bugprone-empty-catch): hooks can break a model that runs without them
  } catch (const Crowded&) {  // NOLINT(bugprone-empty-catch): one that could not be parked starts again in its turn
  }
  return {};
}

}  // namespace tb
