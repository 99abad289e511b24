#include "core/tuning/confirmation.h"

#include <cmath>

#include <fmt/core.h>

#include "core/base/units.h"
#include "core/tuning/failure_findings.h"
#include "core/tuning/ranking.h"
#include "core/tuning/turns.h"

namespace tb {
namespace {

/// A lead that is certain to be this large needs no precision.
constexpr double kDecisiveSpeedup = 1.15;

struct Rematch {
  std::optional<Speedup> lead;
  std::optional<Speedup> twin;
};

/// `indices` has the baseline once or twice, and then the leader if there is one. Throws TrialFailure.
Rematch play(const TrialStarter& starter, RunRecord& record, const std::vector<std::size_t>& indices, double budget) {
  std::vector<Player> players(indices.size());
  std::vector<const Player*> group;
  for (const std::size_t index : indices) {
    Player& player = players[group.size()];
    player.trial = starter.start(index, Purpose::Timing, "confirming");
    const Preparation preparation = player.trial->prepare();
    player.passSeconds = preparation.passSeconds;
    group.push_back(&player);
    if (group.size() < indices.size() && preparation.freeBytes && preparation.freeBytes <= preparation.heldBytes) {
      TrialFailure crowded;
      crowded.kind = "out_of_memory";
      crowded.phase = "confirming";
      crowded.note.message = "the processes do not fit together";
      throw crowded;
    }
  }
  const bool hasTwin = indices[0] == indices[1];
  const bool hasLeader = indices.back() != indices[0];
  std::vector<double> baselineMs, twinMs, referenceMs, leaderMs;
  Rematch rematch;
  const Stopwatch clock;
  for (int done = 0, planned = kMostRounds; done < planned;) {
    record.report({"", "confirming", done, planned});
    const std::vector<double> turns = playRound(group);
    baselineMs.push_back(turns[0]);
    twinMs.push_back(turns[1]);
    // Two processes of the baseline halve the chance that it is the baseline's own luck that was measured.
    referenceMs.push_back(hasTwin ? std::sqrt(turns[0] * turns[1]) : turns[0]);
    leaderMs.push_back(turns.back());
    if (hasTwin) rematch.twin = pairedSpeedup(baselineMs, twinMs);
    if (hasLeader) rematch.lead = pairedSpeedup(referenceMs, leaderMs);
    planned = clock.plannedRounds(++done, budget);
    const auto& lead = rematch.lead;
    if (done >= kFewestRounds && lead && lead->interval.low > kDecisiveSpeedup) break;
    if (done >= kRoundsBeforeSettling && (!lead || isTight(lead->ratio, lead->interval))) break;
  }
  return rematch;
}

Rematch playWithRoom(const TrialStarter& starter, RunRecord& record, std::size_t baseline, std::size_t ahead,
                     double budget) {
  try {
    if (record[ahead].schedule == "interleaved") return play(starter, record, {baseline, baseline, ahead}, budget);
  } catch (const TrialFailure& failure) {
    if (!lackedMemory(failure)) throw;
  }
  return play(starter, record, {baseline, ahead}, budget);
}

void measureNoiseFloor(const TrialStarter& starter, RunRecord& record, std::size_t baseline, double budget) {
  const auto& all = record.result().candidates;
  const auto sharedMemory = [](const CandidateResult& one) {
    return !one.baselineSamplesMs.empty() && one.schedule != "blocks";
  };
  if (record.result().noiseFloor || std::none_of(all.begin(), all.end(), sharedMemory)) return;
  try {
    const Speedup twin = *play(starter, record, {baseline, baseline}, budget).twin;
    record.result().noiseFloor = {twin.ratio, twin.interval};
  } catch (const TrialFailure&) {  // NOLINT(bugprone-empty-catch): it stays unknown, and the log has the cause
  }
}

}  // namespace

void confirmLeader(const TrialStarter& starter, RunRecord& record, std::size_t baseline, double budgetSeconds) {
  RunResult& result = record.result();
  while (const CandidateResult* ahead = leader(result)) {
    // In blocks, every sample already came from a new process.
    if (ahead->verdict != Verdict::Faster || ahead->confirmation || ahead->schedule == "blocks") break;
    const auto index = static_cast<std::size_t>(ahead - result.candidates.data());
    try {
      const auto [lead, twin] = playWithRoom(starter, record, baseline, index, budgetSeconds);
      if (twin) result.noiseFloor = {twin->ratio, twin->interval};
      record[index].confirmation = {lead->ratio, lead->interval};
      // The gap must hold against the luckier of the baseline's two processes.
      const double luck = twin ? std::sqrt(std::max(twin->ratio, 1 / twin->ratio)) : 1;
      if (lead->verdict != Verdict::Faster || lead->ratio / luck <= 1 + kSmallestGap) {
        record.addFindings(
            index, {{Finding::Weight::Note, std::string(kLostLeadCode),
                     fmt::format("It was {}× as fast at first, but {}× in new processes, which is within the noise.",
                                 formatRatio(*ahead->speedup), formatRatio(lead->ratio)),
                     "If so small a gain matters, measure on a quieter machine, or raise measure.budget_s."}});
      }
      record.save();
    } catch (const TrialFailure& failure) {
      const Finding cause = describeFailure(failure);
      record.addFindings(index, {{Finding::Weight::Note, "lead_unconfirmed",
                                  "Its lead could not be measured again. " + cause.message, cause.fix}});
      return;
    }
  }
  measureNoiseFloor(starter, record, baseline, budgetSeconds);
}

}  // namespace tb
