#include "core/tuning/contestants.h"

#include <cmath>

#include "core/tuning/gpu_findings.h"
#include "core/tuning/statistics.h"

namespace tb {
namespace {

// A turn is long enough to outlast the switch between processes, and short enough for drift to hit all alike.
constexpr double kTurnSeconds = 0.05;
constexpr int kMostPassesInTurn = 500;
/// A shorter pass would feel the caches that the previous turn left cold.
constexpr double kColdPassSeconds = 0.25;

}  // namespace

Contestants::Contestants(const TrialStarter& starter, RunRecord& record, const Venue& venue, std::size_t baseline)
    : starter_(starter),
      record_(record),
      venue_(venue),
      baseline_(baseline),
      entries_(record.result().candidates.size()),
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
    checker_.check(index, *entry.trial);
  }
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
  const Entry& entry = entries_[index];
  const int passes =
      static_cast<int>(std::clamp<double>(std::ceil(kTurnSeconds / entry.passSeconds), 1, kMostPassesInTurn));
  return median(entry.trial->time(passes, entry.passSeconds < kColdPassSeconds ? 1 + passes / 5 : 0));
}

void Contestants::debrief(std::size_t index) {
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
  for (std::size_t index = 0; index < entries_.size(); ++index) end(index);
}

bool Contestants::haveRoom() const {
  return !freeBytes_ || *freeBytes_ > largestHeldBytes_;
}

}  // namespace tb
