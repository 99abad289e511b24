#include "core/tuning/comparison.h"

#include "core/tuning/confirmation.h"
#include "core/tuning/failure_findings.h"
#include "core/tuning/ranking.h"
#include "core/tuning/resumption.h"

namespace tb {
namespace {

using Group = std::vector<std::size_t>;

class Comparison {
 public:
  Comparison(Contestants& contestants, RunRecord& record, std::size_t baseline, double budgetSeconds,
             double groupSeconds)
      : record_(record),
        contestants_(contestants),
        lineup_(contestants.lineup()),
        baseline_(baseline),
        budgetSeconds_(budgetSeconds),
        groupSeconds_(groupSeconds) {}

  void run() {
    if (!isPending(baseline_)) throw BaselineFailed();
    do {
      try {
        measureNextGroup();
      } catch (const Crowded&) {  // NOLINT(bugprone-empty-catch): they are seated further apart now
      }
    } while (!pendingRivals().empty() || !timedBaseline_);
    record_[baseline_].status = Status::Ok;
    lineup_.keepOnly({});
    record_.save();
  }

 private:
  bool isPending(std::size_t index) { return record_[index].status == Status::Pending; }

  Group pendingRivals() {
    Group rivals;
    for (std::size_t index = 0; index < record_.result().candidates.size(); ++index) {
      if (index != baseline_ && isPending(index)) rivals.push_back(index);
    }
    return rivals;
  }

  int fewestForAnInterval() { return fewestSamples(rivalCount(record_.result())); }

  /// Runs one step of one candidate, and deals with its failure.
  template <typename Step>
  void attempt(std::size_t index, Step step) {
    try {
      step();
    } catch (const TrialFailure& failure) {
      if (contestants_.blameCompany(index, failure)) throw Crowded();
      record_.fail(index, failure);
      if (index == baseline_) throw BaselineFailed();
    }
  }

  void measureNextGroup() {
    attempt(baseline_, [&] { contestants_.size(); });
    const Group pending = pendingRivals();
    Group wanted = pending;
    std::erase_if(wanted, [&](std::size_t index) { return lineup_.seating(index) > Seating::Solitary; });
    split_ |= wanted.size() < pending.size();
    if (wanted.empty() && !pending.empty()) {
      if (lineup_.seating(pending.front()) == Seating::Alone) return measureInBlocks(pending.front());
      wanted = {pending.front()};
    }
    const Group rivals = gather(wanted);
    if (!rivals.empty() || (pendingRivals().empty() && !timedBaseline_)) return measureTogether(rivals);
    for (const std::size_t rival : wanted) lineup_.tighten(rival, Seating::Alone);
  }

  /// Admits the baseline and as many of the rivals as there is room and time for, and gives those that are sound.
  Group gather(Group wanted) {
    std::ranges::stable_partition(wanted, [&](std::size_t index) { return lineup_.has(index); });
    wanted.insert(wanted.begin(), baseline_);
    lineup_.keepOnly(wanted);
    Group rivals;
    const Stopwatch clock;
    for (auto next = wanted.begin(); next != wanted.end(); ++next) {
      const std::size_t index = *next;
      if (!lineup_.has(index) && !rivals.empty() && clock.seconds() >= groupSeconds_) continue;
      if (index != baseline_ && !contestants_.haveRoomFor(index)) {
        split_ = true;
        continue;
      }
      contestants_.prepareTogether({next, wanted.end()}, groupSeconds_ - clock.seconds());
      attempt(index, [&] { contestants_.admit(index); });
      if (index != baseline_ && isPending(index)) rivals.push_back(index);
    }
    return rivals;
  }

  void measureTogether(Group rivals) {
    const std::size_t earlierRounds = record_[baseline_].samplesMs.size();
    try {
      timeRounds(rivals, !split_ || rivals.empty() ? "interleaved" : rivals.size() > 1 ? "groups" : "pairs");
      for (const std::size_t index : withBaseline(rivals)) attempt(index, [&] { contestants_.debrief(index); });
    } catch (const Crowded&) {
      record_[baseline_].samplesMs.resize(earlierRounds);
      for (const std::size_t rival : rivals) {
        contestants_.dropSteps(rival);
        record_[rival].samplesMs.clear();
        record_[rival].baselineSamplesMs.clear();
      }
      throw;
    }
    timedBaseline_ = true;
    for (const std::size_t rival : rivals) finish(rival);
  }

  /// Drops the rivals that have failed.
  Group withBaseline(Group& rivals) {
    std::erase_if(rivals, [&](std::size_t index) { return !isPending(index); });
    Group all = rivals;
    all.insert(all.begin(), baseline_);
    return all;
  }

  void timeRounds(Group& rivals, const char* schedule) {
    const Stopwatch clock;
    for (int round = 0, planned = kMostRounds; round < planned; ++round) {
      record_.report({"", "measuring", round, planned});
      const Group order = shuffled(withBaseline(rivals));
      std::vector<double> turnMs(record_.result().candidates.size());
      for (const std::size_t index : order) {
        attempt(index, [&] { turnMs[index] = contestants_.timeTurn(index); });
      }
      addRound(withBaseline(rivals), turnMs, schedule);

      planned = clock.plannedRounds(round + 1, budgetSeconds_, std::max(kFewestRounds, fewestForAnInterval()));
      if (round + 1 >= kRoundsBeforeSettling && haveSettled(rivals)) break;
    }
  }

  void addRound(const Group& group, const std::vector<double>& turnMs, const char* schedule) {
    for (const std::size_t index : group) {
      CandidateResult& candidate = record_[index];
      candidate.schedule = schedule;
      candidate.samplesMs.push_back(turnMs[index]);
      if (index != baseline_) candidate.baselineSamplesMs.push_back(turnMs[baseline_]);
    }
    record_.show();
  }

  bool haveSettled(const Group& rivals) {
    return std::all_of(rivals.begin(), rivals.end(), [&](std::size_t index) {
      const CandidateResult& rival = record_[index];
      return rival.speedupInterval && isTight(*rival.speedup, *rival.speedupInterval);
    });
  }

  /// One process at a time, in the order R B, B R, R B…, so that steady drift cancels.
  void measureInBlocks(std::size_t rival) {
    if (!contestants_.hasChecked(baseline_)) attempt(baseline_, [&] { contestants_.admit(baseline_); });
    lineup_.keepOnly({});
    const int pairs = fewestForAnInterval();  // each costs two new processes
    for (int pair = 0; pair < pairs; ++pair) {
      std::vector<double> turnMs(record_.result().candidates.size());
      for (const std::size_t index : pair % 2 == 0 ? Group{rival, baseline_} : Group{baseline_, rival}) {
        attempt(index, [&] {
          contestants_.admit(index);
          if (!isPending(index)) return;
          record_.report({"", "measuring", pair, pairs});
          turnMs[index] = contestants_.timeTurn(index);
          contestants_.debrief(index);
        });
        lineup_.end(index);
        if (!isPending(rival)) return;
      }
      addRound({rival, baseline_}, turnMs, "blocks");
      timedBaseline_ = true;
    }
    finish(rival);
  }

  void finish(std::size_t rival) {
    lineup_.end(rival);
    if (isPending(rival)) record_[rival].status = Status::Ok;
    record_.save();
  }

  RunRecord& record_;
  Contestants& contestants_;
  Lineup& lineup_;
  std::size_t baseline_;
  double budgetSeconds_;
  double groupSeconds_;
  bool timedBaseline_ = false;
  bool split_ = false;  // whether memory has kept any rival out of a group
};

/// A candidate that was timed often enough keeps its figures.
void closeEarly(RunRecord& record, RunResult::State state) {
  record.result().state = state;
  for (CandidateResult& candidate : record.result().candidates) {
    if (candidate.status != Status::Pending) continue;
    const bool timed = state == RunResult::State::Stopped && std::ssize(candidate.samplesMs) >= kFewestRounds;
    candidate.status = timed ? Status::Ok : Status::Cancelled;
  }
  record.save();
}

}  // namespace

CandidateResult entryFor(const Candidate& candidate, const Venue& venue) {
  CandidateResult entry;
  entry.name = candidate.name;
  entry.settings = candidate.settings;
  std::tie(entry.status, entry.findings) = screen(candidate, venue);
  return entry;
}

void comparePending(const TrialStarter& starter, Contestants& contestants, FollowUp& followUp, RunRecord& record,
                    std::size_t baseline, double budgetSeconds, double groupSeconds) {
  Comparison(contestants, record, baseline, budgetSeconds, groupSeconds).run();
  followUp.traceAll();
  confirmLeader(starter, contestants, record, baseline, budgetSeconds / 2);  // only now is it known who fell back
  followUp.surveyModel();
}

void conclude(RunRecord& record, const std::function<void()>& work) {
  record.save();
  try {
    work();
    record.result().state = RunResult::State::Complete;
    record.save();
  } catch (const BaselineFailed&) {
    closeEarly(record, RunResult::State::Complete);
  } catch (const Cancelled&) {
    closeEarly(record, RunResult::State::Stopped);
  } catch (const Error&) {
    closeEarly(record, RunResult::State::Stopped);
    throw;
  }
}

RunResult compare(const Study& study, Runner& runner, const Venue& venue, RunResult result, const ResultFolder& folder,
                  const RunObserver& observer, double groupSeconds) {
  result.baseline = study.baseline;
  result.conditions = study.conditions;
  result.state = RunResult::State::Running;
  std::vector<CandidateResult> entries;
  entries.reserve(study.candidates.size());
  for (const Candidate& candidate : study.candidates)
    entries.push_back(keptEntry(result, candidate).value_or(entryFor(candidate, venue)));
  result.candidates = std::move(entries);
  RunRecord record(std::move(result), folder, observer);
  conclude(record, [&] {
    const auto baseline = static_cast<std::size_t>(study.find(study.baseline) - study.candidates.data());
    const TrialStarter starter(runner, record, baseline);
    Contestants contestants(starter, record, venue, baseline);
    FollowUp followUp(starter, record, venue, baseline);
    comparePending(starter, contestants, followUp, record, baseline, *study.conditions["measure.budget_s"].number(),
                   groupSeconds);
  });
  return record.result();
}

}  // namespace tb
