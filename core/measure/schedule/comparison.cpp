#include "core/measure/schedule/comparison.h"

#include "core/measure/findings/failure_findings.h"
#include "core/measure/schedule/confirmation.h"
#include "core/measure/schedule/kept_entries.h"
#include "core/measure/schedule/time_left.h"
#include "core/measure/verdict/eligibility.h"
#include "core/measure/verdict/job_speedup.h"
#include "core/measure/verdict/ranking.h"
#include "core/measure/verdict/settling.h"

namespace tb {
namespace {

using Group = std::vector<std::size_t>;
using Round = std::map<std::size_t, TurnTimes>;

bool isDisturbed(const Round& round) {
  return std::ranges::any_of(round, [](const auto& turn) { return turn.second.disturbed; });
}

class Comparison {
 public:
  Comparison(TrialPool& pool, FollowUp& followUp, RunRecord& record, std::size_t baseline, double budgetSeconds,
             double groupSeconds)
      : record_(record),
        pool_(pool),
        followUp_(followUp),
        scheduler_(pool.scheduler()),
        baseline_(baseline),
        budgetSeconds_(budgetSeconds),
        groupSeconds_(groupSeconds) {}

  void run() {
    if (!isPending(baseline_)) throw BaselineFailed();
    do {
      try {
        measureNextGroup();
      } catch (const RetryIsolated&) {  // NOLINT(bugprone-empty-catch): retry, with the stricter isolation
      }
    } while (!pendingRivals().empty() || !timedBaseline_);
    record_[baseline_].status = Status::Ok;
    scheduler_.keepOnly({});
    record_.save();
  }

  /// If rivals were dropped for a leader that did not last, sets those that can still win back to pending, and returns
  /// true. The next run() times them in full.
  bool reopenIfLeaderFell() {
    const RunResult& result = record_.result();
    const auto mayWin = [&](const CandidateResult& one) {
      return one.status == Status::Ok && !one.wasOnlyScreened() && !whyIneligible(result, one) &&
             !one.has(kLostLeadCode);
    };
    const auto isBack = [&](std::size_t one) { return mayWin(record_[one]) && !isOutOfTheRace(result, record_[one]); };
    if (std::ranges::none_of(std::exchange(dropped_, {}), isBack)) return false;
    for (std::size_t index = 0; index < result.candidates.size(); ++index) {
      if (index != baseline_ && !mayWin(record_[index])) continue;
      record_.reopen(index);
      pool_.dropSteps(index);
    }
    mayDrop_ = timedBaseline_ = false;
    return true;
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

  /// Runs an action on one candidate and records its failure. Throws Crowded to retry, or BaselineFailed.
  template <typename Step>
  void attempt(std::size_t index, Step step) {
    try {
      step();
    } catch (const TrialFailure& failure) {
      if (pool_.isolateIfContended(index, failure)) throw RetryIsolated();
      record_.fail(index, failure);
      if (index == baseline_) throw BaselineFailed();
    }
  }

  void measureNextGroup() {
    attempt(baseline_, [&] { pool_.size(); });
    const Group pending = pendingRivals();
    Group wanted = pending;
    std::erase_if(wanted, [&](std::size_t index) { return scheduler_.seating(index) > Isolation::Solitary; });
    split_ |= wanted.size() < pending.size();
    if (wanted.empty() && !pending.empty()) {
      if (scheduler_.seating(pending.front()) == Isolation::Alone) return measureInBlocks(pending.front());
      wanted = {pending.front()};
    }
    const Group rivals = gather(wanted);
    if (!rivals.empty() || (pendingRivals().empty() && !timedBaseline_)) return measureTogether(rivals);
    for (const std::size_t rival : wanted) scheduler_.tighten(rival, Isolation::Alone);
  }

  /// Starts and checks the baseline and as many rivals as memory and time allow. Returns the rivals that passed.
  Group gather(Group wanted) {
    std::ranges::stable_partition(wanted, [&](std::size_t index) { return scheduler_.has(index); });
    wanted.insert(wanted.begin(), baseline_);
    scheduler_.keepOnly(wanted);
    Group rivals;
    const Stopwatch clock;
    for (auto next = wanted.begin(); next != wanted.end(); ++next) {
      const std::size_t index = *next;
      if (!scheduler_.has(index) && !rivals.empty() && clock.seconds() >= groupSeconds_) continue;
      if (index != baseline_ && !pool_.haveRoomFor(index)) {
        split_ = true;
        continue;
      }
      pool_.prepareTogether({next, wanted.end()}, groupSeconds_ - clock.seconds());
      attempt(index, [&] { pool_.startAndCheck(index); });
      if (index != baseline_ && isPending(index)) rivals.push_back(index);
    }
    return rivals;
  }

  void measureTogether(Group rivals) {
    const std::size_t earlierRounds = record_[baseline_].samplesMs.size();
    try {
      timeRounds(rivals, !split_ || rivals.empty() ? "interleaved" : rivals.size() > 1 ? "groups" : "pairs");
      for (const std::size_t index : withBaseline(rivals)) attempt(index, [&] { pool_.collectDiagnostics(index); });
    } catch (const RetryIsolated&) {
      record_[baseline_].samplesMs.resize(earlierRounds);
      record_[baseline_].meanSamplesMs.resize(earlierRounds);
      for (TokenTime* time : {&record_[baseline_].firstToken, &record_[baseline_].token})
        time->samplesMs.resize(std::min(earlierRounds, time->samplesMs.size()));
      for (const std::size_t rival : rivals) {
        pool_.dropSteps(rival);
        record_[rival].clearRounds();
      }
      throw;
    }
    timedBaseline_ = true;
    for (const std::size_t rival : rivals) finish(rival);
    if (pendingRivals().empty() && !followUp_.tracesApart()) traceInPlace(rivals);
    for (const std::size_t rival : rivals) scheduler_.end(rival);
  }

  /// Saves a load for each. The baseline goes first, as the others' attention kernels are compared with its own.
  void traceInPlace(Group group) {
    group.insert(group.begin(), baseline_);
    try {
      for (const std::size_t index : group) {
        const bool wasTimed = index == baseline_ || record_[index].status == Status::Ok;
        if (wasTimed && record_[index].trace.empty()) followUp_.profileBrieflyAt(index, scheduler_.use(index));
        scheduler_.end(index);
        if (record_[baseline_].trace.empty()) return;
      }
    } catch (const TrialFailure&) {   // NOLINT(bugprone-empty-catch): the rest are traced in new processes
    } catch (const RetryIsolated&) {  // NOLINT(bugprone-empty-catch): likewise
    }
  }

  /// Removes the failed candidates from `rivals`, and returns the rest with the baseline first.
  Group withBaseline(Group& rivals) {
    std::erase_if(rivals, [&](std::size_t index) { return !isPending(index); });
    Group all = rivals;
    all.insert(all.begin(), baseline_);
    return all;
  }

  /// Times rounds, each one turn per candidate in random order. Disturbed rounds count only if too few are clean.
  void timeRounds(Group& rivals, const char* schedule) {
    const Stopwatch clock;
    const int fewest = std::max(kMinRounds, fewestForAnInterval());
    std::vector<Round> disturbed;
    Group racing = rivals;
    int clean = 0;
    for (int taken = 0, planned = kMaxRounds; taken < (clean < fewest ? std::max(planned, 2 * fewest) : planned);) {
      record_.report({"", "measuring", std::min(taken, planned), planned, {}, {clock.secondsFor(taken, planned)}});
      Round round;
      for (const std::size_t index : shuffled(withBaseline(racing))) {
        attempt(index, [&] { round[index] = pool_.timeTurn(index); });
      }
      planned = clock.plannedRounds(++taken, budgetSeconds_, fewest);
      if (isDisturbed(round)) {
        disturbed.push_back(std::move(round));
        if (clean == 0 && taken >= planned) break;  // it will not get better
        continue;
      }
      addRound(withBaseline(racing), round, schedule);
      ++clean;
      std::erase_if(racing,
                    [&](std::size_t one) { return (clean >= fewest || !record_[one].speedupInterval) && drop(one); });
      const auto isSettled = [&](std::size_t one) { return hasSettled(record_.result(), record_[one]); };
      const bool baselineLeads = leader(record_.result()) == &record_[baseline_];
      const bool watchesBaseline = baselineLeads && !rivals.empty() && record_[baseline_].stepsSeen < kStepsToWatch;
      if (clean >= fewest && !watchesBaseline && std::ranges::all_of(racing, isSettled)) break;
    }
    if (clean >= fewest) return;
    for (const Round& round : disturbed) addRound(withBaseline(racing), round, schedule);
  }

  void addRound(const Group& group, const Round& round, const char* schedule) {
    for (const std::size_t index : group) {
      record_[index].schedule = schedule;
      tb::addRound(record_[index], round.at(index), index != baseline_ ? &round.at(baseline_) : nullptr);
      if (isDisturbed(round)) record_.addFindings(index, {noteBusyMachine()});
    }
    record_.show();
  }

  /// Whether a rival's timing ends here, since it is far behind the leader.
  bool drop(std::size_t rival) {
    if (!mayDrop_ || !isOutOfTheRace(record_.result(), record_[rival])) return false;
    dropped_.push_back(rival);
    return true;
  }

  /// Times a rival (R) and the baseline (B) one process at a time, as R B, B R, R B…, so that steady drift cancels.
  void measureInBlocks(std::size_t rival) {
    if (!pool_.hasChecked(baseline_)) attempt(baseline_, [&] { pool_.startAndCheck(baseline_); });
    scheduler_.keepOnly({});
    const int pairs = fewestForAnInterval();  // each costs two new processes
    for (int pair = 0; pair < pairs; ++pair) {
      Round round;
      for (const std::size_t index : pair % 2 == 0 ? Group{rival, baseline_} : Group{baseline_, rival}) {
        attempt(index, [&] {
          pool_.startAndCheck(index);
          if (!isPending(index)) return;
          record_.report({"", "measuring", pair, pairs});
          round[index] = pool_.timeTurn(index);
          pool_.collectDiagnostics(index);
        });
        scheduler_.end(index);
        if (!isPending(rival)) return;
      }
      addRound({rival, baseline_}, round, "blocks");
      timedBaseline_ = true;
    }
    finish(rival);
  }

  void finish(std::size_t rival) {
    CandidateResult& candidate = record_[rival];
    if (isPending(rival)) candidate.status = Status::Ok;
    const auto speedup = jobSpeedup(candidate, record_.result().objective.goal);
    if (speedup && (speedup->uneven || speedup->slowed) && !candidate.wasDisturbed()) {
      const char* cause = speedup->slowed
                              ? "It slowed down as it ran, so its speed-up is that of the later rounds."
                              : "Some steps take far longer than most, so its speed-up is that of the total time.";
      record_.addFindings(rival, {{Finding::Weight::Note, "uneven_steps", cause}});
    }
    record_.save();
  }

  RunRecord& record_;
  TrialPool& pool_;
  FollowUp& followUp_;
  DeviceScheduler& scheduler_;
  std::size_t baseline_;
  double budgetSeconds_;
  double groupSeconds_;
  bool timedBaseline_ = false;
  bool mayDrop_ = true;
  Group dropped_;
  bool split_ = false;  // whether memory has kept any rival out of a group
};

/// Ends the run early, cancelling pending candidates. In a stopped run, those with enough rounds keep their figures.
void closeEarly(RunRecord& record, RunResult::State state) {
  record.result().state = state;
  for (CandidateResult& candidate : record.result().candidates) {
    if (candidate.status != Status::Pending) continue;
    const bool timed = state == RunResult::State::Stopped && std::ssize(candidate.samplesMs) >= kMinRounds;
    candidate.status = timed ? Status::Ok : Status::Cancelled;
  }
  record.save();
}

}  // namespace

CandidateResult entryFor(const Candidate& candidate, const RunEnvironment& environment) {
  CandidateResult entry;
  entry.name = candidate.name;
  entry.settings = candidate.settings;
  std::tie(entry.status, entry.findings) = screen(candidate, environment);
  return entry;
}

void comparePending(const TrialStarter& starter, TrialPool& pool, FollowUp& followUp, RunRecord& record,
                    std::size_t baseline, double budgetSeconds, double groupSeconds) {
  Comparison comparison(pool, followUp, record, baseline, budgetSeconds, groupSeconds);
  do {
    comparison.run();
    followUp.traceAll();
    confirmLeader(starter, pool, record, baseline, budgetSeconds / 2);  // tracing reveals fallbacks, so it comes first
  } while (comparison.reopenIfLeaderFell());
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

RunResult compare(const Study& study, Runner& runner, const RunEnvironment& environment, RunResult result,
                  const ResultFolder& folder, const RunObserver& observer, double groupSeconds) {
  result.baseline = study.baseline;
  result.conditions = study.conditions;
  result.state = RunResult::State::Running;
  std::vector<CandidateResult> entries;
  entries.reserve(study.candidates.size());
  for (const Candidate& candidate : study.candidates)
    entries.push_back(keptEntry(result, candidate).value_or(entryFor(candidate, environment)));
  result.candidates = std::move(entries);
  RunRecord record(std::move(result), folder, observer);
  conclude(record, [&] {
    const auto baseline = static_cast<std::size_t>(study.find(study.baseline) - study.candidates.data());
    const TrialStarter starter(runner, record, baseline);
    TrialPool pool(starter, record, environment, baseline);
    FollowUp followUp(starter, record, environment, baseline);
    record.estimate = [&](const Progress& progress) {
      const Pace pace{pool.startSeconds(), pool.turnSeconds(), followUp.tracesApart()};
      return pace.load > 0 ? estimateTimeLeft(record.result(), progress, pace) : TimeLeft();
    };
    comparePending(starter, pool, followUp, record, baseline, study.conditions.get(keys::measure::budget_s),
                   groupSeconds);
  });
  return record.result();
}

}  // namespace tb
