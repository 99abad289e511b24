#include "core/tuning/contestants.h"

#include "core/tuning/backend_findings.h"
#include "core/tuning/forecast.h"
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

Footprint Contestants::footprintOf(std::size_t index) const {
  const auto entry = entries_.find(index);
  return entry != entries_.end() && entry->second.footprint ? *entry->second.footprint : largest_.value_or(Footprint());
}

bool Contestants::haveRoomFor(std::size_t index) const {
  return lineup_.has(index) || (lineup_.seating(index) != Seating::Alone && lineup_.hasRoomFor(footprintOf(index)));
}

bool Contestants::preparesBesideOthers(std::size_t index) const {
  return lineup_.seating(index) == Seating::Shared && !timesWhilePreparing(record_[index].settings, venue_.onGpu);
}

Lineup::Entrant Contestants::entrant(std::size_t index) {
  return {index, footprintOf(index), [this, index] {
            entries_[index].admitted = false;
            return starter_.start(index, entries_[index].checked ? Purpose::Timing : Purpose::Checking);
          }};
}

void Contestants::size() {
  if (largest_) return;
  const Sizing sizing = lineup_.size(entrant(baseline_));
  largest_ = sizing.footprint;
  record_.notify(forecast(record_.result(), sizing, venue_.onGpu));
}

void Contestants::prepareTogether(const std::vector<std::size_t>& indices, double seconds) {
  std::vector<Lineup::Entrant> entrants;
  for (const std::size_t index : indices) {
    if (lineup_.has(index) && entries_[index].admitted) continue;
    if (lineup_.has(index) && index != baseline_) return;  // those of the last head start come first
    if (preparesBesideOthers(index)) {
      entrants.push_back(entrant(index));
    } else if (entrants.empty()) {
      return;
    }
  }
  lineup_.prepareTogether(entrants, seconds);
}

void Contestants::admit(std::size_t index) {
  lineup_.start(entrant(index));
  Entry& entry = entries_[index];
  if (entry.admitted) return;
  if (!entry.checked) check(index);
  if (lineup_.has(index)) {
    const Preparation preparation = lineup_.warmUp(index);
    entry.footprint = lineup_.footprint(index);
    entry.admitted = true;
    const bool replacesEstimate = index == baseline_ && !entry.described;
    if (replacesEstimate || entry.footprint->deviceBytes >= largest_->deviceBytes) largest_ = preparation.footprint;
    if (!std::exchange(entry.described, true)) takePreparation(index, preparation);
  }
  if (record_[index].status == Status::Wrong) lineup_.end(index);
  record_.save();
}

void Contestants::check(std::size_t index) {
  const Preparation preparation = lineup_.prepare(index);
  if (index == baseline_) {
    if (!checker_.recordBaseline(lineup_.use(index), preparation.model.dtypes())) {
      lineup_.end(index);
      lineup_.start(entrant(index));
      lineup_.prepare(index);
    }
  } else {
    checker_.check(index, lineup_);
  }
  entries_[index].checked = true;
  if (record_[index].status == Status::Wrong) takePreparation(index, preparation);
}

void Contestants::takePreparation(std::size_t index, const Preparation& preparation) {
  CandidateResult& candidate = record_[index];
  if (preparation.peakMemoryBytes) candidate.peakMemoryBytes = preparation.peakMemoryBytes;
  if (venue_.onGpu && preparation.footprint.deviceBytes > 0)
    candidate.heldMemoryBytes = preparation.footprint.deviceBytes;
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
  const std::vector<double> stepsMs = lineup_.takeTurn(index);
  std::vector<double>& all = entries_[index].stepsMs;
  all.insert(all.end(), stepsMs.begin(), stepsMs.end());
  return median(stepsMs);
}

void Contestants::measureLatency(std::size_t index) {
  record_[index].latencyMs = lineup_.latencyMs(index);
}

void Contestants::debrief(std::size_t index) {
  record_[index].p95Ms = percentile(entries_[index].stepsMs, 0.95);
  takeEvidence(index, lineup_.use(index).evidence());
  if (!venue_.onGpu) return;
  measureLatency(index);
  record_[index].health = lineup_.use(index).health();
  record_.addFindings(index, noteDisturbance(record_[index].health));
}

bool Contestants::blameCompany(std::size_t index, const TrialFailure& failure) {
  if (!lineup_.blameCompany(index, failure)) return false;
  if (index != baseline_) return true;
  // The baseline is in every group, so it is the rivals that must make way.
  const std::vector<std::size_t> rivals = lineup_.seats();
  if (lineup_.seating(baseline_) != Seating::Solitary) {
    for (const std::size_t rival : rivals) lineup_.tighten(rival, rivals.size() > 1 ? Seating::Paired : Seating::Alone);
  }
  lineup_.keepOnly({});
  return true;
}

void Contestants::forget(std::size_t index) {
  lineup_.forget(index);
  entries_.erase(index);
}

}  // namespace tb
