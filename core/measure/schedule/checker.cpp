#include "core/measure/schedule/checker.h"

#include "core/backends/backend.h"
#include "core/measure/findings/failure_findings.h"
#include "core/measure/findings/leaving_out.h"
#include "core/measure/findings/rank_findings.h"

namespace tb {
namespace {

/// An output error above this multiple of the tolerance fails, even if every module is within it.
constexpr double kMaxCompounding = 5;

}  // namespace

void Checker::recordBaseline(Trial& trial, Words modelDtypes, ModuleTree modules) {
  modules_ = std::move(modules);
  modelDtypes_ = std::move(modelDtypes);
  repeat_ = trial.recordReference();
  record_.addFindings(baseline_, noteBehaviour(repeat_));
}

Tolerances Checker::tolerancesFor(const Settings& settings, bool usesTf32) const {
  const Settings& reference = record_[baseline_].settings;
  const Conditions& conditions = record_.result().conditions;
  Tolerances tolerances =
      defaultTolerances(lowestPrecision(settings, reference, modelDtypes_, usesTf32 || repeat_.usesTf32));
  tolerances.output = std::max(tolerances.output, quantizationTolerance(settings, reference));
  if (const auto limit = conditions.get(keys::measure::tolerance)) {
    tolerances = {*limit, std::max(*limit, *limit * tolerances.gradient / tolerances.output)};
  }
  tolerances.gradient = conditions.get(keys::measure::gradient_tolerance).value_or(tolerances.gradient);
  return tolerances;
}

void Checker::check(std::size_t index, DeviceScheduler& scheduler) {
  Trial& trial = scheduler.use(index);
  CandidateResult& candidate = record_[index];
  OutputCheck check = trial.compareWithReference(false);
  const Tolerances tolerances = tolerancesFor(candidate.settings, check.usesTf32);
  if (check.otherBatches && !repeat_.otherBatches) {
    candidate.status = Status::Wrong;
    scheduler.end(index);
    return record_.addFindings(index, {describeOtherBatches()});
  }
  CheckResult agreement = judge(check, repeat_, tolerances);
  const auto mayBeExcused = [&] { return agreement.wrong && agreement.findings.front().code != "non_finite"; };
  // Different dropout masks are no error, so retry without dropout. The first try keeps it, as the timed code does.
  if (mayBeExcused() && repeat_.usesRandomness) {
    check = trial.compareWithReference(true);
    agreement = judge(check, repeat_, tolerances);
  }
  // Nor is an effect of sharding the batch differently, as with batch norm: retry with the baseline's sharding.
  if (mayBeExcused() && check.otherParts) {
    check = trial.compareInReferenceParts(repeat_.usesRandomness);
    agreement = judge(check, repeat_, tolerances);
    if (!agreement.wrong) record_.addFindings(index, {noteOtherParts()});
  }
  if (agreement.wrong) agreement = checkModules(index, scheduler, check, std::move(agreement), tolerances);
  candidate.outputError = agreement.error;
  candidate.outputTolerance = tolerances.output;
  candidate.gradientError = agreement.gradientError;
  if (check.hasGradients()) candidate.gradientTolerance = tolerances.gradient;
  if (agreement.wrong) {
    candidate.status = Status::Wrong;
    scheduler.end(index);
    candidate.divergesAt = agreement.faultyModule;
    if (!candidate.divergesAt.empty())
      agreement.findings.front().message += " It first diverges in " + candidate.divergesAt + ".";
    suggestLeavingOut(agreement.findings.front(), agreement.suspects, modules_, candidate.settings,
                      record_[baseline_].settings);
  }
  record_.addFindings(index, agreement.findings);
}

CheckResult Checker::checkModules(std::size_t index, DeviceScheduler& scheduler, const OutputCheck& whole,
                                  CheckResult mismatch, const Tolerances& tolerances) {
  const Conditions& conditions = record_.result().conditions;
  const Settings& reference = record_[baseline_].settings;
  // No allowance for compounding under a user's tolerance, or under quantization, whose error is not rounding.
  const bool firmOutputs =
      conditions.isChanged(keys::measure::tolerance) || quantizationTolerance(record_[index].settings, reference) > 0;
  const bool firmGradients = conditions.isChanged(keys::measure::gradient_tolerance) && whole.hasGradients() &&
                             std::ranges::any_of(whole.outputs, [&](const auto& one) {
                               return one.gradient && one.error > tolerances.gradient;
                             });
  const bool mayBeSound = !firmGradients && whole.unreachable.empty() &&
                          mayHaveCompounded(whole, tolerances.output * (firmOutputs ? 1 : kMaxCompounding));
  OutputCheck modules;
  try {
    scheduler.makeRoomForModelCopy();
    modules = scheduler.use(index).compareModules(reference, repeat_.usesRandomness);
  } catch (const TrialFailure& failure) {
    if (mayBeSound && mayComeFromSharing(failure)) throw;
    modules.obstacle = describeFailure(failure).message;
  }
  if (modules.outputs.empty()) {
    if (mayBeSound) mismatch.findings.push_back(noteNoModules(modules.obstacle));
    return mismatch;
  }
  CheckResult byModule = judgeModules(modules, tolerances);
  if (byModule.wrong || !mayBeSound) {
    mismatch.suspects = byModule.suspects = suspectModules(modules, tolerances);
    if (!byModule.faultyModule.empty()) mismatch.faultyModule = byModule.faultyModule;
    // The outputs differed only by compounded rounding, and the fault is in the backward pass.
    if (mayBeSound && !byModule.findings.empty() && !mismatch.gradientError &&
        byModule.findings.front().code == "gradient_mismatch" && mismatch.findings.front().code == "output_mismatch")
      return byModule;
    return mismatch;
  }
  byModule.findings = {noteMatchByModule(whole)};
  return byModule;
}

}  // namespace tb
