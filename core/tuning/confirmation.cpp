#include "core/tuning/confirmation.h"

#include <array>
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

class Rematches {
 public:
  Rematches(const TrialStarter& starter, Contestants& contestants, RunRecord& record, std::size_t baseline,
            double budgetSeconds)
      : starter_(starter),
        contestants_(contestants),
        record_(record),
        baseline_(baseline),
        budgetSeconds_(budgetSeconds),
        lineup_(contestants.lineup().room()) {}

  /// The baseline's processes stay for the next leader. Throws TrialFailure.
  Rematch play(std::size_t leader) {
    lineup_.forget(kLeader);
    const Footprint baseline = contestants_.footprintOf(baseline_);
    // A twin is not worth parking for.
    bool withTwin = lineup_.holdsAtOnce({baseline, baseline, contestants_.footprintOf(leader)}) &&
                    contestants_.lineup().seating(leader) == Seating::Shared;
    for (;; withTwin = false) {
      if (contestants_.lineup().seating(leader) != Seating::Shared) lineup_.tighten(kLeader, Seating::Solitary);
      try {
        return play(withTwin ? Seats{kBaseline, kTwin, kLeader} : Seats{kBaseline, kLeader}, leader);
      } catch (const TrialFailure& failure) {
        if (!withTwin || !mayComeFromSharing(failure)) throw;
        lineup_.keepOnly({});
      }
    }
  }

  /// Empty where two of the baseline do not fit, or fail.
  std::optional<Speedup> playTwins() {
    const Footprint baseline = contestants_.footprintOf(baseline_);
    try {
      if (lineup_.holdsAtOnce({baseline, baseline})) return play({kBaseline, kTwin}, baseline_).twin;
    } catch (const TrialFailure&) {  // NOLINT(bugprone-empty-catch): the log has the cause
    }
    return std::nullopt;
  }

 private:
  using Seats = std::vector<Lineup::Seat>;
  enum : Lineup::Seat { kBaseline, kTwin, kLeader };

  Rematch play(const Seats& seats, std::size_t leader) {
    try {
      seat(seats, leader);
      return takeRounds(seats);
    } catch (const Crowded&) {
      TrialFailure failure;
      failure.kind = "out_of_memory";
      failure.phase = "confirming";
      failure.note.message = "the processes do not fit together";
      throw failure;
    }
  }

  void seat(const Seats& seats, std::size_t leader) {
    lineup_.keepOnly(seats);
    std::vector<Lineup::Entrant> newcomers;
    bool together = true;
    for (const Lineup::Seat seat : seats) {
      if (lineup_.has(seat)) continue;
      const std::size_t index = seat == kLeader ? leader : baseline_;
      together &= lineup_.seating(seat) == Seating::Shared && contestants_.preparesBesideOthers(index);
      newcomers.push_back({seat, contestants_.footprintOf(index),
                           [this, index] { return starter_.start(index, Purpose::Timing, "confirming"); }});
    }
    if (together) lineup_.prepareTogether(newcomers, HUGE_VAL);
    for (const Lineup::Entrant& newcomer : newcomers) {
      lineup_.start(newcomer);
      lineup_.warmUp(newcomer.seat);
    }
  }

  Rematch takeRounds(const Seats& seats) {
    const bool hasTwin = lineup_.has(kTwin);
    std::vector<double> baselineMs, twinMs, referenceMs, leaderMs;
    Rematch rematch;
    const Stopwatch clock;
    for (int done = 0, planned = kMostRounds; done < planned;) {
      record_.report({"", "confirming", done, planned});
      std::array<double, 3> turns{};
      for (const Lineup::Seat seat : shuffled(seats)) turns.at(seat) = median(lineup_.takeTurn(seat));
      baselineMs.push_back(turns[kBaseline]);
      twinMs.push_back(turns[kTwin]);
      // Two processes of the baseline halve the chance that it is the baseline's own luck that was measured.
      referenceMs.push_back(hasTwin ? std::sqrt(turns[kBaseline] * turns[kTwin]) : turns[kBaseline]);
      leaderMs.push_back(turns[kLeader]);
      if (hasTwin) rematch.twin = pairedSpeedup(baselineMs, twinMs);
      if (lineup_.has(kLeader)) rematch.lead = pairedSpeedup(referenceMs, leaderMs);
      planned = clock.plannedRounds(++done, budgetSeconds_);
      const auto& lead = rematch.lead;
      if (done >= kFewestRounds && lead && lead->interval.low > kDecisiveSpeedup) break;
      if (done >= kRoundsBeforeSettling && (!lead || isTight(lead->ratio, lead->interval))) break;
    }
    return rematch;
  }

  const TrialStarter& starter_;
  Contestants& contestants_;
  RunRecord& record_;
  std::size_t baseline_;
  double budgetSeconds_;
  Lineup lineup_;
};

}  // namespace

void confirmLeader(const TrialStarter& starter, Contestants& contestants, RunRecord& record, std::size_t baseline,
                   double budgetSeconds) {
  RunResult& result = record.result();
  Rematches rematches(starter, contestants, record, baseline, budgetSeconds);
  while (const CandidateResult* ahead = leader(result)) {
    // In blocks, every sample already came from a new process.
    if (ahead->verdict != Verdict::Faster || ahead->confirmation || ahead->schedule == "blocks") break;
    const auto index = static_cast<std::size_t>(ahead - result.candidates.data());
    try {
      const auto [lead, twin] = rematches.play(index);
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
  const auto sharedMemory = [](const CandidateResult& one) {
    return !one.baselineSamplesMs.empty() && one.schedule != "blocks";
  };
  if (result.noiseFloor || std::ranges::none_of(result.candidates, sharedMemory)) return;
  if (const auto twin = rematches.playTwins()) result.noiseFloor = {twin->ratio, twin->interval};
}

}  // namespace tb
