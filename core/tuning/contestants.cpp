#include "core/tuning/contestants.h"

#include "core/tuning/backend_findings.h"
#include "core/tuning/gpu_findings.h"
#include "core/tuning/loading_findings.h"
#include "core/tuning/planned_memory.h"
#include "core/tuning/statistics.h"

namespace tb {
Contestants::Contestants(const TrialStarter& starter, RunRecord& record, const Venue& venue, std::size_t baseline)
    : starter_(starter),
      record_(record),
      venue_(venue),
      baseline_(baseline),
      checker_(starter, record, venue, baseline) {}

void Contestants::admit(std::size_t index) {
  Entry& entry = entries_[index];
  if (entry.trial) return;
  entry.trial = starter_.start(index, entry.checked ? Purpose::Timing : Purpose::Checking);
  const Preparation preparation = entry.trial->prepare();
  entry.passSeconds = preparation.passSeconds;
  largestHeldBytes_ = std::max(largestHeldBytes_, preparation.heldBytes.value_or(0));
  freeBytes_ = preparation.freeBytes;
  if (entry.checked) return;
  takePreparation(index, preparation);
  if (index == baseline_) {
    checker_.recordBaseline(*entry.trial, preparation.model.dtypes());
  } else {
    checker_.check(index, entry.trial);
  }
  entry.checked = true;
  if (record_[index].status == Status::Wrong) end(index);
  record_.save();
}

void Contestants::takePreparation(std::size_t index, const Preparation& preparation) {
  CandidateResult& candidate = record_[index];
  if (preparation.peakMemoryBytes) candidate.peakMemoryBytes = preparation.peakMemoryBytes;
  candidate.plannedMemoryBytes = plannedMemory(preparation.model, candidate.settings, record_.result().conditions);
  if (!candidate.compileSeconds && preparation.compileSeconds) {  // a resumed search has the colder figure already
    candidate.compileSeconds = preparation.compileSeconds;
    if (const auto hits = preparation.evidence.cacheHits) candidate.compileCacheHit = hits > 0;
  }
  takeEvidence(index, preparation.evidence);
  candidate.applied = preparation.applied;
  record_.addFindings(index, judgeApplied(candidate.settings, candidate.applied, venue_.onGpu));
  if (index != baseline_ && candidate.has("update_mismatch")) candidate.status = Status::Wrong;
  if (index != baseline_) return;
  const ModelInfo& model = preparation.model;
  record_.addFindings(index, noteLoading(model, record_.result().conditions));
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

double Contestants::timeTurn(std::size_t index) {
  Entry& entry = entries_[index];
  const std::vector<double> stepsMs = entry.takeTurn();
  entry.stepsMs.insert(entry.stepsMs.end(), stepsMs.begin(), stepsMs.end());
  return median(stepsMs);
}

void Contestants::debrief(std::size_t index) {
  record_[index].p95Ms = percentile(entries_[index].stepsMs, 0.95);
  takeEvidence(index, entries_[index].trial->evidence());
  if (!venue_.onGpu) return;
  record_[index].health = entries_[index].trial->health();
  record_.addFindings(index, noteDisturbance(record_[index].health));
}

void Contestants::end(std::size_t index) {
  if (entries_[index].trial) freeBytes_.reset();
  entries_[index].trial.reset();
}

void Contestants::endAll() {
  for (const auto& entry : entries_) end(entry.first);
}

bool Contestants::haveRoom() const {
  return !freeBytes_ || *freeBytes_ > largestHeldBytes_;
}

}  // namespace tb
