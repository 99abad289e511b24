#include "core/measure/schedule/trial_pool.h"

#include "core/base/error.h"
#include "core/measure/facts/planned_memory.h"
#include "core/measure/findings/backend_findings.h"
#include "core/measure/findings/gpu_findings.h"
#include "core/measure/findings/loading_findings.h"
#include "core/measure/schedule/forecast.h"
#include "core/measure/schedule/kept_entries.h"

namespace tb {
namespace {

constexpr double kPassesToWarmUp = 4;

/// Records what a command was seen to do. A study need not state its task.
void takeScript(RunResult& result, Value script) {
  result.conditions.set(keys::workload::task, script["task"]);
  result.script = std::move(script);
}

}  // namespace

TrialPool::TrialPool(const TrialStarter& starter, RunRecord& record, const RunEnvironment& environment,
                     std::size_t baseline)
    : starter_(starter), record_(record), environment_(environment), baseline_(baseline), checker_(record, baseline) {}

Footprint TrialPool::footprintOf(std::size_t index) const {
  const auto entry = entries_.find(index);
  return entry != entries_.end() && entry->second.footprint ? *entry->second.footprint : largest_.value_or(Footprint());
}

bool TrialPool::haveRoomFor(std::size_t index) const {
  return scheduler_.has(index) ||
         (scheduler_.seating(index) != Isolation::Alone && scheduler_.hasRoomFor(footprintOf(index)));
}

bool TrialPool::preparesBesideOthers(std::size_t index) const {
  return scheduler_.seating(index) == Isolation::Shared &&
         !timesWhilePreparing(record_[index].settings, environment_.onGpu);
}

DeviceScheduler::TrialRequest TrialPool::entrant(std::size_t index) {
  return {index, footprintOf(index), [this, index] {
            entries_[index].admitted = false;
            entries_[index].steps = 0;
            return starter_.start(index, entries_[index].checked ? Purpose::Timing : Purpose::Checking);
          }};
}

void TrialPool::size() {
  if (largest_) return;
  const Stopwatch clock;
  const Sizing sizing = scheduler_.size(entrant(baseline_));
  RunResult& result = record_.result();
  if (sizing.fingerprint != result.fingerprint && std::ranges::any_of(result.candidates, isSettled))
    throw ModelChanged();
  result.fingerprint = sizing.fingerprint;
  result.sources = sizing.sources;
  startSeconds_ = clock.seconds() + kPassesToWarmUp * sizing.passSeconds;
  turnSeconds_ = Turn::of(sizing.passSeconds, environment_.onGpu).seconds(sizing.passSeconds);
  largest_ = sizing.footprint;
  record_.notify(forecast(result, sizing, environment_.onGpu));
}

void TrialPool::prepareTogether(const std::vector<std::size_t>& indices, double seconds) {
  std::vector<DeviceScheduler::TrialRequest> entrants;
  for (const std::size_t index : indices) {
    if (scheduler_.has(index) && entries_[index].admitted) continue;
    if (scheduler_.has(index) && index != baseline_) return;  // finish the previous parallel batch first
    if (preparesBesideOthers(index)) {
      entrants.push_back(entrant(index));
    } else if (entrants.empty()) {
      return;
    }
  }
  scheduler_.prepareTogether(entrants, seconds);
}

void TrialPool::startAndCheck(std::size_t index) {
  scheduler_.start(entrant(index));
  Entry& entry = entries_[index];
  if (entry.admitted) return;
  if (!entry.checked) check(index);
  if (scheduler_.has(index)) {
    const Preparation preparation = scheduler_.warmUp(index);
    entry.footprint = scheduler_.footprint(index);
    entry.admitted = true;
    if (index == baseline_)
      turnSeconds_ = Turn::of(preparation.passSeconds, preparation.runsAhead).seconds(preparation.passSeconds);
    const bool replacesEstimate = index == baseline_ && !entry.described;
    if (replacesEstimate || entry.footprint->deviceBytes >= largest_->deviceBytes) largest_ = preparation.footprint;
    if (!std::exchange(entry.described, true)) takePreparation(index, preparation);
  }
  if (record_[index].status == Status::Wrong) scheduler_.end(index);
  record_.save();
}

void TrialPool::check(std::size_t index) {
  const Preparation preparation = scheduler_.prepare(index);
  if (index == baseline_) {
    Words dtypes = preparation.model.dtypes();
    dtypes.push_back(preparation.model.script["settings"]["precision"]["autocast"].text());
    checker_.recordBaseline(scheduler_.use(index), dtypes, ModuleTree(preparation.model));
  } else {
    checker_.check(index, scheduler_);
  }
  entries_[index].checked = true;
  if (record_[index].status == Status::Wrong) takePreparation(index, preparation);
}

bool TrialPool::passesCheck(const Settings& settings, std::size_t original) {
  // The check writes into a candidate, so there is one for as long as it lasts. Nothing is saved meanwhile.
  auto& all = record_.result().candidates;
  const std::size_t index = all.size();
  CandidateResult probe;
  probe.name = all[original].name;
  probe.log = all[original].log;
  probe.settings = settings;
  all.push_back(std::move(probe));
  const auto finish = [&] {
    const bool passed = all[index].status == Status::Pending && all[index].outputError;
    forget(index);
    all.pop_back();
    return passed;
  };
  try {
    if (!haveRoomFor(index)) scheduler_.keepOnly({});
    scheduler_.start(
        {index, footprintOf(index), [&] { return starter_.start(index, Purpose::Checking, "repairing"); }});
    scheduler_.prepare(index);
    checker_.check(index, scheduler_);
  } catch (const TrialFailure&) {
    all[index].status = Status::Error;
  } catch (const RetryIsolated&) {
    all[index].status = Status::Error;
  } catch (...) {
    finish();
    throw;
  }
  return finish();
}

void TrialPool::takePreparation(std::size_t index, const Preparation& preparation) {
  CandidateResult& candidate = record_[index];
  if (preparation.peakMemoryBytes) candidate.peakMemoryBytes = preparation.peakMemoryBytes;
  if (environment_.onGpu && preparation.footprint.deviceBytes > 0)
    candidate.heldMemoryBytes = preparation.footprint.deviceBytes;
  candidate.plannedMemoryBytes = plannedMemory(preparation.model, candidate.settings, record_.result().conditions);
  if (!candidate.compileSeconds && preparation.compileSeconds) {  // keep an earlier, cold-cache time
    candidate.compileSeconds = preparation.compileSeconds;
    if (const auto hits = preparation.evidence.cacheHits) candidate.compileCacheHit = hits > 0;
  }
  recordCompileFacts(index, preparation.evidence);
  candidate.applied = preparation.applied;
  record_.addFindings(index, judgeApplied(candidate.settings, candidate.applied, environment_.onGpu));
  if (index != baseline_ && candidate.has("update_mismatch")) candidate.status = Status::Wrong;
  if (index != baseline_) return;
  const ModelInfo& model = preparation.model;
  if (!model.script.isNull()) takeScript(record_.result(), model.script);
  record_.addFindings(index, noteLoading(model, record_.result().conditions));
  record_.result().inputs = Value::map({{"batch_size", model.batchSize},
                                        {"sequence_length", model.sequenceLength},
                                        {"sample_count", model.sampleCount}});
  Value& inputs = record_.result().inputs;
  if (model.newTokens) inputs.set("new_tokens", model.newTokens);
  if (!model.newTokens && record_.result().objective.needsGeneration()) {
    throw Error(Error::Kind::Usage, "not_generation", "The objective is about tokens, and no step calls generate().",
                "Choose another objective, or measure generation.");
  }
  if (model.tokensInBatch) inputs.set("tokens_in_batch", model.tokensInBatch);
  if (!model.adapter.isNull()) inputs.set("adapter", model.adapter);
  if (model.trainableParameterCount < model.parameterCount && record_.result().conditions.training()) {
    inputs.set("parameter_count", model.parameterCount);
    inputs.set("trainable_parameter_count", model.trainableParameterCount);
  }
}

void TrialPool::recordCompileFacts(std::size_t index, const CompileFacts& evidence) {
  record_[index].graphs = evidence.graphs;
  if (!evidence.partShares.entries().empty()) record_[index].partShares = evidence.partShares;
  if (!evidence.modelShares.entries().empty()) record_[index].modelShares = evidence.modelShares;
  record_.addFindings(index, findFallbacks(record_[index].settings, evidence, environment_));
  record_.addFindings(index, noteCompileFacts(evidence));
  if (!evidence.diverged) return;
  baselineDiverged_ |= index == baseline_;
  record_.addFindings(index, {describeDivergence(baselineDiverged_)});
  if (!baselineDiverged_) record_[index].status = Status::Wrong;
}

TurnTimes TrialPool::timeTurn(std::size_t index) {
  TurnTimes times = scheduler_.takeTurn(index);
  Entry& entry = entries_[index];
  entry.stepsMs.insert(entry.stepsMs.end(), times.stepsMs.begin(), times.stepsMs.end());
  entry.steps += times.steps;
  record_[index].stepsSeen = entry.steps;
  return times;
}

void TrialPool::measureLatency(std::size_t index) {
  record_[index].latencyMs = scheduler_.latencyMs(index);
}

void TrialPool::collectDiagnostics(std::size_t index) {
  record_[index].p95Ms = percentile(entries_[index].stepsMs, 0.95);
  recordCompileFacts(index, scheduler_.use(index).evidence());
  if (!environment_.onGpu) return;
  measureLatency(index);
  record_[index].health = scheduler_.use(index).health();
  record_.addFindings(index, noteDisturbance(record_[index].health));
}

bool TrialPool::isolateIfContended(std::size_t index, const TrialFailure& failure) {
  if (!scheduler_.isolateIfContended(index, failure)) return false;
  if (index != baseline_) return true;
  // The baseline is in every group, so it is the rivals that must make way.
  const std::vector<std::size_t> rivals = scheduler_.seats();
  if (scheduler_.seating(baseline_) != Isolation::Solitary) {
    for (const std::size_t rival : rivals)
      scheduler_.tighten(rival, rivals.size() > 1 ? Isolation::Paired : Isolation::Alone);
  }
  scheduler_.keepOnly({});
  return true;
}

void TrialPool::forget(std::size_t index) {
  scheduler_.forget(index);
  entries_.erase(index);
}

}  // namespace tb
