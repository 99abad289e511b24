#include "core/measure/schedule/confirmation.h"

#include <array>
#include <cmath>

#include <fmt/core.h>

#include "core/base/units.h"
#include "core/measure/findings/failure_findings.h"
#include "core/measure/verdict/job_speedup.h"
#include "core/measure/verdict/ranking.h"
#include "core/measure/verdict/turns.h"

namespace tb {
namespace {

/// It takes this much to end early for a lead that was found on a busy machine, or that rests on a few slow steps.
constexpr double kDecisiveInNoise = 1.15;

struct ConfirmationResult {
  std::optional<JobSpeedup> lead;
  std::optional<Speedup> twin;
  bool disturbed = false;

  /// How much faster the luckier of the two baseline processes was than their mean.
  double luck() const { return twin ? std::sqrt(std::max(twin->ratio, 1 / twin->ratio)) : 1; }
};

/// One round: the turns of the baseline, its twin (a second copy) and the leader. A turn not taken is empty.
using ConfirmationRound = std::array<TurnTimes, 3>;
enum : DeviceScheduler::TrialId { kBaseline, kTwin, kLeader };

ConfirmationResult scoreOf(const std::vector<ConfirmationRound>& rounds) {
  std::vector<double> baselineMs, twinMs;
  Rounds reference, leader;
  for (const auto& [baseline, twin, ahead] : rounds) {
    const TurnTimes& second = twin.steps > 0 ? twin : baseline;
    baselineMs.push_back(baseline.medianMs);
    // Averaging the two baseline processes dampens the effect of one that happens to be fast or slow.
    reference.mediansMs.push_back(std::sqrt(baseline.medianMs * second.medianMs));
    reference.meansMs.push_back((baseline.meanMs + second.meanMs) / 2);
    if (twin.steps > 0) twinMs.push_back(twin.medianMs);
    if (ahead.steps > 0) leader.mediansMs.push_back(ahead.medianMs);
    if (ahead.steps > 0) leader.meansMs.push_back(ahead.meanMs);
  }
  return {jobSpeedup(reference, leader), pairedSpeedup(baselineMs, twinMs)};
}

bool keptSlowing(const CandidateResult& candidate, Goal goal) {
  const auto speedup = jobSpeedup(candidate, goal);
  return speedup && speedup->keepsSlowing;
}

/// The finding that rejects the leader after confirmation; empty if its lead holds.
std::optional<Finding> objectionToLead(const CandidateResult& leader, const ConfirmationResult& rematch, Goal goal) {
  const JobSpeedup& lead = *rematch.lead;
  if (lead.keepsSlowing || (lead.slowed && keptSlowing(leader, goal))) {
    return Finding{Finding::Weight::Note, std::string(kSlowsDownCode),
                   "It is faster at first, but its step time kept growing while it was measured.",
                   "Look for something that accumulates from step to step. If it levels off, raise measure.budget_s."};
  }
  // The lead must hold against the faster of the two baseline processes.
  if (lead.verdict == Verdict::Faster && lead.ratio / rematch.luck() > 1 + kSmallestGap) return std::nullopt;
  return Finding{
      Finding::Weight::Note, std::string(kLostLeadCode),
      fmt::format("It was {}× as fast at first. In new processes it was {}× ({}–{}), which is not a reliable gain.",
                  formatRatio(*leader.speedup), formatRatio(lead.ratio), formatRatio(lead.interval.low),
                  formatRatio(lead.interval.high)),
      "If so small a gain matters, measure on a quieter machine, or raise measure.budget_s."};
}

class Confirmation {
 public:
  Confirmation(const TrialStarter& starter, TrialPool& pool, RunRecord& record, std::size_t baseline,
               double budgetSeconds)
      : starter_(starter),
        pool_(pool),
        record_(record),
        baseline_(baseline),
        budgetSeconds_(budgetSeconds),
        scheduler_(pool.scheduler().room()) {}

  /// Times a leader against the baseline, whose processes are reused for the next leader. Throws TrialFailure.
  ConfirmationResult play(std::size_t leader) {
    scheduler_.forget(kLeader);
    const Footprint baseline = pool_.footprintOf(baseline_);
    // Run the twin only if all three fit without parking.
    bool withTwin = scheduler_.holdsAtOnce({baseline, baseline, pool_.footprintOf(leader)}) &&
                    pool_.scheduler().seating(leader) == Isolation::Shared;
    for (;; withTwin = false) {
      if (pool_.scheduler().seating(leader) != Isolation::Shared) scheduler_.tighten(kLeader, Isolation::Solitary);
      try {
        return play(withTwin ? Seats{kBaseline, kTwin, kLeader} : Seats{kBaseline, kLeader}, leader);
      } catch (const TrialFailure& failure) {
        if (!mayComeFromSharing(failure)) throw;
        if (!withTwin) return timeSequentially(leader);
        scheduler_.keepOnly({});
      }
    }
  }

  /// Ends every trial, after a failure that any of them may have caused.
  void endAll() { scheduler_.keepOnly({}); }

  /// Measures the noise floor: the baseline against its twin. Empty if the two do not fit together, or fail.
  std::optional<Speedup> measureNoiseFloor() {
    const Footprint baseline = pool_.footprintOf(baseline_);
    try {
      if (scheduler_.holdsAtOnce({baseline, baseline})) return play({kBaseline, kTwin}, baseline_).twin;
    } catch (const TrialFailure&) {  // NOLINT(bugprone-empty-catch): the log has the cause
    }
    return std::nullopt;
  }

 private:
  using Seats = std::vector<DeviceScheduler::TrialId>;

  Goal goal() { return record_.result().objective.goal; }

  ConfirmationResult play(const Seats& seats, std::size_t leader) {
    try {
      seat(seats, leader);
      const bool slowedBefore = leader != baseline_ && keptSlowing(record_[leader], goal());
      const bool disturbed = record_[leader].wasDisturbed();
      const ConfirmationResult first = takeRounds(seats, slowedBefore, disturbed);
      if (slowedBefore || !first.lead || !first.lead->keepsSlowing) return first;
      // Other programs' load can look like a trend. One of the leader's own shows again in a new process.
      scheduler_.end(kLeader);
      seat(seats, leader);
      return takeRounds(seats, true, disturbed);
    } catch (const RetryIsolated&) {
      TrialFailure failure;
      failure.kind = "out_of_memory";
      failure.phase = "confirming";
      failure.note.message = "the processes do not fit in memory together";
      throw failure;
    }
  }

  /// Times the leader (L) and the baseline (B) one process at a time, as L B, B L, L B…, so that steady drift cancels.
  ConfirmationResult timeSequentially(std::size_t leader) {
    std::vector<ConfirmationRound> rounds;
    for (int pair = 0; pair < fewestSamples(1); ++pair) {
      record_.report({"", "confirming", pair, fewestSamples(1)});
      ConfirmationRound& round = rounds.emplace_back();
      for (const DeviceScheduler::TrialId one : pair % 2 == 0 ? Seats{kLeader, kBaseline} : Seats{kBaseline, kLeader}) {
        scheduler_.keepOnly({});
        seat({one}, leader);
        round.at(one) = scheduler_.takeTurn(one).judgedBy(goal());
      }
    }
    scheduler_.keepOnly({});
    return scoreOf(rounds);
  }

  void seat(const Seats& seats, std::size_t leader) {
    scheduler_.keepOnly(seats);
    std::vector<DeviceScheduler::TrialRequest> newcomers;
    bool together = true;
    for (const DeviceScheduler::TrialId seat : seats) {
      if (scheduler_.has(seat)) continue;
      const std::size_t index = seat == kLeader ? leader : baseline_;
      together &= scheduler_.seating(seat) == Isolation::Shared && pool_.preparesBesideOthers(index);
      newcomers.push_back({seat, pool_.footprintOf(index),
                           [this, index] { return starter_.start(index, Purpose::Timing, "confirming"); }});
    }
    if (together) scheduler_.prepareTogether(newcomers, HUGE_VAL);
    for (const DeviceScheduler::TrialRequest& newcomer : newcomers) {
      scheduler_.start(newcomer);
      scheduler_.warmUp(newcomer.seat);
    }
  }

  /// Times rounds until the result is clear. `toTheEnd` disables early stopping, to see whether a slowdown recurs.
  ConfirmationResult takeRounds(const Seats& seats, bool toTheEnd, bool disturbedBefore) {
    std::vector<ConfirmationRound> all, clean;
    const Stopwatch clock;
    for (int planned = kMaxRounds; std::ssize(all) < planned;) {
      const auto done = static_cast<int>(all.size());
      record_.report({"", "confirming", done, planned, {}, {clock.secondsFor(done, planned)}});
      ConfirmationRound& round = all.emplace_back();
      for (const DeviceScheduler::TrialId seat : shuffled(seats))
        round.at(seat) = scheduler_.takeTurn(seat).judgedBy(goal());
      if (std::ranges::none_of(round, &TurnTimes::disturbed)) clean.push_back(round);
      const bool lacksClean = !clean.empty() && std::ssize(clean) < kMinRounds;
      planned = clock.plannedRounds(static_cast<int>(all.size()), budgetSeconds_, (lacksClean ? 2 : 1) * kMinRounds);
      if (toTheEnd || std::ssize(clean) < kMinRounds) continue;
      const ConfirmationResult score = scoreOf(clean);
      const auto& lead = score.lead;
      if (lead && lead->keepsSlowing) continue;
      if (lead &&
          lead->interval.low > (disturbedBefore || lead->uneven ? kDecisiveInNoise : kDecisiveGap * score.luck()))
        break;
      if (std::ssize(clean) >= kRoundsBeforeSettling && (!lead || isTight(lead->ratio, lead->interval))) break;
    }
    if (std::ssize(clean) >= kMinRounds) return scoreOf(clean);
    ConfirmationResult rematch = scoreOf(all);
    rematch.disturbed = true;
    return rematch;
  }

  const TrialStarter& starter_;
  TrialPool& pool_;
  RunRecord& record_;
  std::size_t baseline_;
  double budgetSeconds_;
  DeviceScheduler scheduler_;
};

}  // namespace

void confirmLeader(const TrialStarter& starter, TrialPool& pool, RunRecord& record, std::size_t baseline,
                   double budgetSeconds) {
  RunResult& result = record.result();
  Confirmation rematches(starter, pool, record, baseline, budgetSeconds);
  while (const CandidateResult* ahead = leader(result)) {
    // Under the "blocks" schedule, every sample already came from a fresh process.
    if (ahead->verdict != Verdict::Faster || ahead->confirmation || ahead->schedule == "blocks") break;
    const auto index = static_cast<std::size_t>(ahead - result.candidates.data());
    try {
      const ConfirmationResult rematch = rematches.play(index);
      if (rematch.twin) result.noiseFloor = {rematch.twin->ratio, rematch.twin->interval};
      record[index].confirmation = {rematch.lead->ratio, rematch.lead->interval};
      if (rematch.disturbed) record.addFindings(index, {noteBusyMachine()});
      if (const auto objection = objectionToLead(*ahead, rematch, result.objective.goal))
        record.addFindings(index, {*objection});
      record.save();
    } catch (const TrialFailure& failure) {
      const Finding cause = describeFailure(failure);
      record.addFindings(index, {{Finding::Weight::Note, std::string(kUnconfirmedCode),
                                  "Its speed-up could not be measured again. " + cause.message, cause.fix}});
      rematches.endAll();
    }
  }
  const auto sharedMemory = [](const CandidateResult& one) {
    return !one.baselineSamplesMs.empty() && one.schedule != "blocks";
  };
  if (result.noiseFloor || std::ranges::none_of(result.candidates, sharedMemory)) return;
  if (const auto twin = rematches.measureNoiseFloor()) result.noiseFloor = {twin->ratio, twin->interval};
}

}  // namespace tb
