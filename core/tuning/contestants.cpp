#include "core/tuning/contestants.h"

#include <cmath>

#include "core/tuning/failure_findings.h"
#include "core/tuning/output_check.h"
#include "core/tuning/statistics.h"

namespace tb {
namespace {

// A turn is long enough to outlast the switch between processes, and short enough for drift to hit all alike.
constexpr double kTurnSeconds = 0.05;
constexpr int kMostPassesInTurn = 500;
/// A shorter pass would feel the caches that the previous turn left cold.
constexpr double kColdPassSeconds = 0.25;
constexpr int kTracedSteps = 3;

}  // namespace

Contestants::Contestants(Runner& runner, RunRecord& record, Venue venue, std::size_t baseline)
    : runner_(runner),
      record_(record),
      venue_(std::move(venue)),
      baseline_(baseline),
      entries_(record.result().candidates.size()) {}

std::unique_ptr<Trial> Contestants::start(std::size_t index, bool tracing) {
  CandidateResult& candidate = record_[index];
  if (candidate.log.empty()) {
    candidate.log = ResultFolder::logName(index, candidate.name);
    record_.save();  // so that the log can be followed
  }
  const auto onPhase = [this, name = candidate.name, tracing](const std::string& phase) {
    record_.report({name, tracing ? "tracing" : phase});
  };
  return runner_.start({candidate.settings, record_.folder().path() / candidate.log, onPhase});
}

void Contestants::admit(std::size_t index) {
  Entry& entry = entries_[index];
  if (entry.trial) return;
  entry.trial = start(index, false);
  const Preparation preparation = entry.trial->prepare(!entry.checked);
  entry.passSeconds = preparation.passSeconds;
  largestHeldBytes_ = std::max(largestHeldBytes_, preparation.heldBytes.value_or(0));
  freeBytes_ = preparation.freeBytes;
  if (entry.checked) return;
  takePreparation(index, preparation);
  check(index);
  entry.checked = true;
  if (record_[index].status == Status::Wrong) end(index);
  record_.save();
}

void Contestants::takePreparation(std::size_t index, const Preparation& preparation) {
  CandidateResult& candidate = record_[index];
  candidate.compileSeconds = preparation.compileSeconds;
  candidate.peakMemoryBytes = preparation.peakMemoryBytes;
  if (const auto hits = preparation.evidence.cacheHits; hits && candidate.compileSeconds)
    candidate.compileCacheHit = hits > 0;
  takeEvidence(index, preparation.evidence);
  if (index != baseline_) return;
  const ModelInfo& model = preparation.model;
  modelDtypes_ = model.dtypes();
  record_.result().inputs = Value::map({{"batch_size", model.batchSize},
                                        {"sequence_length", model.sequenceLength},
                                        {"sample_count", model.sampleCount}});
}

void Contestants::takeEvidence(std::size_t index, const Evidence& evidence) {
  record_[index].graphs = evidence.graphs;
  record_.addFindings(index, findFallbacks(record_[index].settings, evidence, venue_));
  record_.addFindings(index, noteEvidence(evidence));
  if (!evidence.diverged) return;
  baselineDiverged_ |= index == baseline_;
  record_.addFindings(index, {describeDivergence(baselineDiverged_)});
  if (!baselineDiverged_) record_[index].status = Status::Wrong;
}

void Contestants::check(std::size_t index) {
  Trial& trial = *entries_[index].trial;
  if (index == baseline_) {
    baselineRepeat_ = trial.recordReference();
    record_.addFindings(index, noteBehaviour(baselineRepeat_));
    return;
  }
  CandidateResult& candidate = record_[index];
  const double tolerance = record_.result().conditions["measure.tolerance"].number().value_or(
      defaultTolerance(candidate.settings, record_[baseline_].settings, modelDtypes_, venue_.onGpu));
  Agreement agreement = judgeOutputs(trial.compareWithReference(false), baselineRepeat_, tolerance);
  // Different dropout masks are no error. The first try, where it passes, has checked the very code that is timed.
  if (agreement.wrong && baselineRepeat_.usesRandomness && agreement.findings.front().code != "non_finite") {
    agreement = judgeOutputs(trial.compareWithReference(true), baselineRepeat_, tolerance);
  }
  candidate.outputError = agreement.error;
  candidate.outputTolerance = tolerance;
  record_.addFindings(index, agreement.findings);
  if (agreement.wrong) candidate.status = Status::Wrong;
}

double Contestants::timeTurn(std::size_t index) {
  const Entry& entry = entries_[index];
  const int passes =
      static_cast<int>(std::clamp<double>(std::ceil(kTurnSeconds / entry.passSeconds), 1, kMostPassesInTurn));
  return median(entry.trial->time(passes, entry.passSeconds < kColdPassSeconds ? 1 + passes / 5 : 0));
}

void Contestants::debrief(std::size_t index) {
  takeEvidence(index, entries_[index].trial->evidence());
}

void Contestants::end(std::size_t index) {
  if (entries_[index].trial) freeBytes_.reset();
  entries_[index].trial.reset();
}

void Contestants::endAll() {
  for (std::size_t index = 0; index < entries_.size(); ++index) end(index);
}

void Contestants::trace(std::size_t index) {
  CandidateResult& candidate = record_[index];
  const std::string name = ResultFolder::traceName(index, candidate.name);
  try {
    const auto trial = start(index, true);
    trial->prepare(false);
    const TraceFacts facts = trial->trace(kTracedSteps, record_.folder().path() / name);
    candidate.trace = name;
    if (!candidate.peakMemoryBytes) candidate.peakMemoryBytes = facts.peakMemoryBytes;
    record_.addFindings(index, findFallbacks(candidate.settings, facts));
  } catch (const TrialFailure& failure) {
    Finding finding = describeFailure(failure);
    finding.weight = Finding::Weight::Note;
    finding.code = "trace_failed";
    finding.message.insert(0, "There is no trace. ");
    record_.addFindings(index, {finding});
    record_.addFindings(index, findFallbacks(candidate.settings, TraceFacts()));
  }
  record_.save();
}

bool Contestants::haveRoom() const {
  return !freeBytes_ || *freeBytes_ > largestHeldBytes_;
}

}  // namespace tb
