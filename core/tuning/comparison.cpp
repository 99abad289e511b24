#include "core/tuning/comparison.h"

#include <chrono>
#include <random>

#include "core/tuning/contestants.h"
#include "core/tuning/failure_findings.h"
#include "core/tuning/follow_up.h"

namespace tb {
namespace {

using Clock = std::chrono::steady_clock;
using Group = std::vector<std::size_t>;

constexpr int kFewestRounds = 10;
constexpr int kRoundsBeforeSettling = 20;
constexpr int kMostRounds = 100;
/// Of an interval, relative to the speed-up. Timing ends on precision, never on who leads, which would bias the test.
constexpr double kSettledWidth = 0.02;
/// The fewest that give a 95% interval: each costs two new processes.
constexpr int kBlockPairs = 6;

/// The running processes do not fit in memory together.
struct Crowded : std::exception {};
struct BaselineFailed : std::exception {};

class Comparison {
 public:
  Comparison(Runner& runner, RunRecord& record, const Venue& venue, std::size_t baseline)
      : record_(record),
        starter_(runner, record, baseline),
        contestants_(starter_, record, venue, baseline),
        followUp_(starter_, record, venue),
        baseline_(baseline) {}

  void run() {
    if (!isPending(baseline_)) throw BaselineFailed();
    Group rivals;
    for (std::size_t index = 0; index < record_.result().candidates.size(); ++index) {
      if (index != baseline_ && isPending(index)) rivals.push_back(index);
    }
    if (!measureTogether(rivals, "interleaved")) {
      for (const std::size_t rival : rivals) {
        if (isPending(rival) && (rivals.size() == 1 || !measureTogether({rival}, "pairs"))) measureInBlocks(rival);
      }
      if (record_[baseline_].samplesMs.empty()) measureTogether({}, "interleaved");
    }
    record_[baseline_].status = Status::Ok;
    contestants_.endAll();
    record_.save();
    for (std::size_t index = 0; index < record_.result().candidates.size(); ++index) {
      if (record_[index].status == Status::Ok) followUp_.trace(index);
    }
    followUp_.listCaptureHazards();
  }

 private:
  bool isPending(std::size_t index) { return record_[index].status == Status::Pending; }

  /// Runs one step of one candidate, and deals with its failure. `alone` says that no other process holds memory.
  template <typename Step>
  void attempt(std::size_t index, bool alone, Step step) {
    try {
      step();
    } catch (const TrialFailure& failure) {
      contestants_.end(index);
      if (!alone && lackedMemory(failure)) throw Crowded();
      record_.fail(index, failure);
      if (index == baseline_) throw BaselineFailed();
    }
  }

  /// False if they do not fit, in which case the baseline alone may still be running.
  bool measureTogether(Group rivals, const char* schedule) {
    const std::size_t earlierRounds = record_[baseline_].samplesMs.size();
    try {
      attempt(baseline_, true, [&] { contestants_.admit(baseline_); });
      for (const std::size_t rival : rivals) {
        if (!contestants_.haveRoom()) throw Crowded();
        attempt(rival, false, [&] { contestants_.admit(rival); });
      }
      timeRounds(rivals, schedule);
      for (const std::size_t index : withBaseline(rivals))
        attempt(index, rivals.empty(), [&] { contestants_.debrief(index); });
    } catch (const Crowded&) {
      record_[baseline_].samplesMs.resize(earlierRounds);
      for (const std::size_t rival : rivals) {
        contestants_.end(rival);
        record_[rival].samplesMs.clear();
        record_[rival].baselineSamplesMs.clear();
      }
      return false;
    }
    for (const std::size_t rival : rivals) finish(rival);
    return true;
  }

  /// Drops the rivals that have failed.
  Group withBaseline(Group& rivals) {
    std::erase_if(rivals, [&](std::size_t index) { return !isPending(index); });
    Group all = rivals;
    all.insert(all.begin(), baseline_);
    return all;
  }

  void timeRounds(Group& rivals, const char* schedule) {
    const double budget = *record_.result().conditions["measure.budget_s"].number();
    const auto start = Clock::now();
    for (int round = 0, planned = kMostRounds; round < planned; ++round) {
      record_.report({"", "measuring", round, planned});
      Group order = withBaseline(rivals);
      std::shuffle(order.begin(), order.end(), random_);
      std::vector<double> turnMs(record_.result().candidates.size());
      for (const std::size_t index : order) {
        attempt(index, rivals.empty(), [&] { turnMs[index] = contestants_.timeTurn(index); });
      }
      addRound(withBaseline(rivals), turnMs, schedule);

      const double roundSeconds = std::chrono::duration<double>(Clock::now() - start).count() / (round + 1);
      planned = static_cast<int>(std::clamp<double>(std::ceil(budget / roundSeconds), kFewestRounds, kMostRounds));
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
      return rival.speedupInterval &&
             rival.speedupInterval->high - rival.speedupInterval->low <= kSettledWidth * *rival.speedup;
    });
  }

  /// One process at a time, in the order R B, B R, R B…, so that steady drift cancels.
  void measureInBlocks(std::size_t rival) {
    contestants_.endAll();
    for (int pair = 0; pair < kBlockPairs; ++pair) {
      std::vector<double> turnMs(record_.result().candidates.size());
      for (const std::size_t index : pair % 2 == 0 ? Group{rival, baseline_} : Group{baseline_, rival}) {
        attempt(index, true, [&] {
          contestants_.admit(index);
          if (!isPending(index)) return;
          record_.report({"", "measuring", pair, kBlockPairs});
          turnMs[index] = contestants_.timeTurn(index);
          contestants_.debrief(index);
        });
        contestants_.end(index);
        if (!isPending(rival)) return;
      }
      addRound({rival, baseline_}, turnMs, "blocks");
    }
    finish(rival);
  }

  void finish(std::size_t rival) {
    contestants_.end(rival);
    if (isPending(rival)) record_[rival].status = Status::Ok;
    record_.save();
  }

  RunRecord& record_;
  const TrialStarter starter_;
  Contestants contestants_;
  FollowUp followUp_;
  std::size_t baseline_;
  std::mt19937 random_{std::random_device()()};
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

RunResult compare(const Study& study, Runner& runner, const Venue& venue, RunResult result, const ResultFolder& folder,
                  const RunObserver& observer) {
  result.baseline = study.baseline;
  result.conditions = study.conditions;
  for (const Candidate& candidate : study.candidates) {
    CandidateResult& added = result.candidates.emplace_back();
    added.name = candidate.name;
    added.settings = candidate.settings;
    std::tie(added.status, added.findings) = screen(candidate, venue);
  }
  RunRecord record(std::move(result), folder, observer);
  record.save();
  try {
    Comparison(runner, record, venue, static_cast<std::size_t>(study.find(study.baseline) - study.candidates.data()))
        .run();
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
  return record.result();
}

}  // namespace tb
