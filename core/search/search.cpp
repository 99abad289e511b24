#include "core/search/search.h"

#include <cmath>
#include <numeric>

#include <fmt/core.h>

#include "core/base/error.h"
#include "core/base/units.h"
#include "core/measure/schedule/comparison.h"
#include "core/measure/verdict/goal.h"
#include "core/measure/verdict/ranking.h"
#include "core/results/history.h"
#include "core/search/batch_sweep.h"
#include "core/search/budget.h"
#include "core/search/exploration.h"
#include "core/search/repair.h"
#include "core/search/screening.h"
#include "core/search/trace_leads.h"
#include "core/settings/study/rank_rules.h"

namespace tb {
namespace {

constexpr std::size_t kFinalists = 3;
/// A finalist's cost is within this factor of the best. Screening is good to a few percent, so the rest would not win.
constexpr double kFinalistMargin = 1.1;
/// Shares of the budget: the least reserved for the final comparison, and that reserved for a batch-size sweep.
constexpr double kFinalShare = 0.25;
constexpr double kSweepShare = 0.2;
/// The share of the remaining screening time that compiling may take: a good candidate is started twice more.
constexpr double kCompilingShare = 0.55;
constexpr int kMaxFinals = 8;
/// The share of the remaining screening time that one repair may take, unless it is all that was asked for.
constexpr double kRepairShare = 0.4;

using Indices = Leaderboard::Indices;

class Search {
 public:
  Search(const Study& study, const SearchRequest& request, Runner& runner, RunRecord& record,
         const RunEnvironment& environment)
      : request_(request),
        record_(record),
        result_(record.result()),
        space_(searchSpace(study, result_.objective, environment.capabilities, environment.onGpu)),
        starter_(runner, record, kBaseline),
        pool_(starter_, record, environment, kBaseline),
        followUp_(starter_, record, environment, kBaseline),
        screening_(pool_, followUp_, record, kBaseline, [this] { return screeningSecondsLeft() > 0; }),
        budget_(request.budgetSeconds - request.spentSeconds, pool_, followUp_.tracesApart()),
        board_(request, record, environment, space_),
        exploration_(
            board_, record, space_, pool_.scheduler(), [this](std::size_t first) { screenFrom(first); },
            [this](std::size_t index) { return repair(index); }) {}

  ~Search() { result_.search->spentSeconds += request_.spentSeconds + budget_.spent(); }

  void run(const std::vector<Candidate>& seeds) {
    if (record_[kBaseline].status != Status::Pending) throw BaselineFailed();
    starter_.alwaysGiveBaselineNewInputs();
    countDown(budget_.left());
    try {
      screening_.lookAtBaseline();
      if (!request_.repair.empty()) return repairOnly(seeds);
      stateLeastTime();
      exploration_.explore(seeds, byPromise(space_, followUp_.baselineFindings()), request_.exhaustive);
      int finals = 0;
      do {
        ablateBest();
        holdFinal(chooseFinalists(finals == 0));
      } while (++finals < kMaxFinals && prepareAnotherFinal());
    } catch (const TrialFailure& failure) {
      record_.fail(kBaseline, failure);
      throw BaselineFailed();
    }
    const CandidateResult* best = leader(result_);
    if (best == nullptr || !sweepsBatchSize(result_)) return;
    sweepBatchSize(starter_, pool_.scheduler().room(), record_, board_.indexOf(*best), budget_.left());
  }

 private:
  void countDown(double seconds) {
    record_.estimate = [seconds, clock = Stopwatch()](const Progress&) {
      return TimeLeft{std::isfinite(seconds) ? seconds - clock.seconds() : 0};
    };
  }

  /// Warns if the budget is too short for one rival. One is tried anyway, unless the budget is already spent.
  void stateLeastTime() {
    const double needed = pool_.startSeconds() + budget_.toScreen() + budget_.toHoldFinal(board_.at({kBaseline}));
    if (needed <= budget_.left()) return;
    owesOneRival_ = budget_.left() > 0;
    countDown(owesOneRival_ ? needed : 0);
    record_.notify(fmt::format("The budget is too short for this model: trying one alternative takes about {} in all.",
                               formatSeconds(std::ceil(request_.spentSeconds + budget_.spent() + needed))));
  }

  /// Repairs the one candidate that was asked for, and compares the outcome with the baseline, however it does.
  void repairOnly(const std::vector<Candidate>& seeds) {
    try {
      const auto seed = std::ranges::find(seeds, request_.repair, &Candidate::name);
      if (seed != seeds.end()) exploration_.consider(seed->settings, seed->name);
      result_.search->finished = true;
    } catch (const OutOfTime&) {  // NOLINT(bugprone-empty-catch): the result says that it is unfinished
    }
    const std::size_t last = result_.candidates.size() - 1;
    holdFinal(last != kBaseline && record_[last].status == Status::Ok ? Indices{last} : Indices{});
  }

  std::optional<Settings> repair(std::size_t index) {
    const double allowed = screeningSecondsLeft() * (request_.repair.empty() ? kRepairShare : 1);
    const Stopwatch clock;
    const auto passes = [&](const Settings& settings) {
      const double left = allowed - clock.seconds();
      const auto valid = left > 0 ? board_.validated(settings) : std::nullopt;
      if (!valid || hasErrors(valid->diagnostics)) return false;
      starter_.limitWarmingUp(left);
      const bool passed = pool_.passesCheck(valid->settings, index);
      starter_.limitWarmingUp(std::nullopt);
      return passed;
    };
    // Copies, as a check moves the candidates.
    auto found =
        findRepair(CandidateResult(record_[index]), Settings(record_[kBaseline].settings), pool_.modules(), passes);
    if (!found) record_.addFindings(index, {noteNoRepair(clock.seconds() >= allowed)});
    return found;
  }

  double secondsForFinals() const {
    return budget_.left() - (sweepsBatchSize(result_) ? kSweepShare * budget_.total() : 0);
  }

  /// The time left for screening, after reserving the final and, while exploring, the ablations of the best.
  double screeningSecondsLeft() {
    const double final = budget_.toHoldFinal(board_.at({board_.best()}));
    if (pruning_) return secondsForFinals() - final;
    double pruning = 0;
    for (const Ablation& ablation : board_.ablationsOfBest()) {
      if (board_.find(ablation.settings)) continue;
      pruning += budget_.toScreen() +
                 (takesCompiling(ablation.settings) ? record_[board_.best()].compileSeconds.value_or(0) : 0);
    }
    return secondsForFinals() - pruning - std::max(final, kFinalShare * budget_.total());
  }

  /// Screens the newly added candidates, from index `first` on. Throws OutOfTime.
  void screenFrom(std::size_t first) {
    auto& all = result_.candidates;
    std::vector<std::size_t> indices(all.size() - first);
    std::iota(indices.begin(), indices.end(), first);
    if (indices.empty()) return;
    const bool owed = std::exchange(owesOneRival_, false);
    const double left = screeningSecondsLeft();
    if (!owed && left < budget_.toScreen()) {
      all.resize(first);
      throw OutOfTime();
    }
    if (!owed && left < budget_.toScreen() * static_cast<double>(indices.size())) indices.resize(1);
    const bool fewer = indices.size() < all.size() - first;
    all.resize(first + indices.size());
    board_.saveStudy();
    const Stopwatch clock;
    const bool compiles =
        std::ranges::any_of(indices, [&](std::size_t index) { return takesCompiling(all[index].settings); });
    const double allowed =
        std::max(budget_.toScreen() * (owed ? 2 : 1), compiles && !pruning_ ? kCompilingShare * left : left);
    starter_.limitWarmingUp(allowed);
    const bool byTime = result_.objective.goal != Goal::Memory && board_.standing(board_.best()).first == 0;
    screening_.lookAt(indices, request_.exhaustive || !byTime ? 0 : *record_[board_.best()].speedup);
    starter_.limitWarmingUp(std::nullopt);
    bool cutShort = fewer;
    for (const std::size_t index : indices) {
      if (all[index].status != Status::Timeout || clock.seconds() < allowed) continue;
      // Hitting the search's deadline says nothing about the candidate, so a resumed search may try it again.
      cutShort = true;
      all[index].status = Status::Cancelled;
      all[index].findings = {{Finding::Weight::Failure, "out_of_time", "The search's time ran out before it was ready.",
                              "Tune again to go on, or give a larger budget."}};
    }
    if (!cutShort) return;
    for (const std::size_t index : indices) board_.takeIfBest(index);
    throw OutOfTime();
  }

  /// Ablates the best candidate, dropping each setting that gains nothing. Close calls are left to the final.
  void ablateBest() {
    pruning_ = true;
    try {
      for (std::size_t tried = kBaseline; std::exchange(tried, board_.best()) != board_.best();) {
        for (const Ablation& ablation : board_.ablationsOfBest()) {
          const bool labelled = result_.find(labelOf(ablation.settings, space_)) == nullptr;
          const auto index = exploration_.screened(
              ablation.settings, labelled ? "" : record_[board_.best()].name + "-without-" + ablation.without);
          if (!index || *index == kBaseline || !board_.isCloseToBest(*index, 1)) continue;
          board_.setBest(*index);
          break;
        }
      }
    } catch (const OutOfTime&) {
      result_.search->finished = false;
    }
  }

  /// Picks the best, its close ablations, the previous final's winner and, for the first final, other close candidates.
  Indices chooseFinalists(bool first) {
    Indices ablations, others;
    for (const Ablation& ablation : board_.ablationsOfBest()) {
      if (const auto index = board_.find(ablation.settings)) ablations.push_back(*index);
    }
    for (std::size_t index = 0; index < result_.candidates.size(); ++index) {
      if (first || index == formerWinner_) others.push_back(index);
    }
    std::ranges::sort(others, {}, [&](std::size_t index) { return board_.standing(index); });
    Indices finalists;
    const auto admit = [&](std::size_t index) {
      // A resumed search may hold candidates that the current job file cannot express.
      if (index == kBaseline || std::ranges::count(finalists, index) > 0 || !board_.validated(record_[index].settings))
        return;
      if (!board_.isCloseToBest(index, kFinalistMargin) && index != formerWinner_) return;
      finalists.push_back(index);
      if (finalists.size() > 1 && budget_.toHoldFinal(board_.at(finalists)) > secondsForFinals()) finalists.pop_back();
    };
    admit(board_.best());
    std::ranges::for_each(ablations, admit);
    for (const std::size_t index : others) {
      if (finalists.size() < kFinalists || index == formerWinner_) admit(index);
    }
    return finalists;
  }

  /// Runs the final comparison on fresh samples: those that selected the finalists are biased in their favour.
  void holdFinal(Indices finalists) {
    pool_.scheduler().keepOnly({});
    if (finalists.empty()) {
      record_[kBaseline].status = Status::Ok;
      record_[kBaseline].schedule = "interleaved";
      followUp_.traceAll();
      followUp_.surveyModel();
      record_.save();
      return;
    }
    for (CandidateResult& candidate : result_.candidates) {
      if (!candidate.schedule.empty()) candidate.schedule = kScreening;
    }
    // Half, as confirming takes half as long again, and may have to be done twice.
    const double timing = std::clamp((secondsForFinals() - budget_.toStartFinal(board_.at(finalists))) / 2, 0.0,
                                     result_.conditions.get(keys::measure::budget_s));
    finalists.push_back(kBaseline);
    for (const std::size_t index : finalists) record_.reopen(index);
    comparePending(starter_, pool_, followUp_, record_, kBaseline, timing);
  }

  /// Sets the best for another final, and returns whether to hold one: there is time, and the winner has untested
  /// ablations or fell behind a candidate that was only screened.
  bool prepareAnotherFinal() {
    const CandidateResult* winner = leader(result_);
    formerWinner_ = winner != nullptr ? board_.indexOf(*winner) : kBaseline;
    board_.setBest(formerWinner_);
    for (std::size_t index = kBaseline + 1; index < result_.candidates.size(); ++index) {
      if (record_[index].wasOnlyScreened() && board_.isCloseToBest(index, 1) &&
          board_.standing(index).second * kFinalistMargin < board_.standing(board_.best()).second)
        board_.setBest(index);
    }
    const auto isUntested = [&](const Ablation& ablation) {
      const auto index = board_.find(ablation.settings);
      if (!index) return board_.validated(ablation.settings).has_value();
      return *index != kBaseline && record_[*index].wasOnlyScreened() && board_.isCloseToBest(*index, 1 + kSmallestGap);
    };
    return (board_.best() != formerWinner_ || std::ranges::any_of(board_.ablationsOfBest(), isUntested)) &&
           budget_.toScreen() + budget_.toHoldFinal(board_.at({board_.best(), board_.best()})) < secondsForFinals();
  }

  const SearchRequest& request_;
  RunRecord& record_;
  RunResult& result_;
  const std::vector<Axis> space_;
  TrialStarter starter_;
  TrialPool pool_;
  FollowUp followUp_;
  Screening screening_;
  Budget budget_;
  Leaderboard board_;
  Exploration exploration_;
  std::size_t formerWinner_ = kBaseline;
  bool owesOneRival_ = false;
  bool pruning_ = false;
};

/// Prepares a result for a resumed search: finished candidates count as screened, and the baseline is measured again.
void reopen(RunResult& result) {
  result.state = RunResult::State::Running;
  result.noiseFloor.reset();
  result.search = SearchRecord{result.search->exhaustive, false, result.search->spentSeconds};
  std::erase_if(result.candidates,
                [&](const auto& one) { return one.status == Status::Cancelled || one.name == result.baseline; });
  for (CandidateResult& candidate : result.candidates) {
    if (!candidate.schedule.empty()) candidate.schedule = kScreening;
    forgetConclusions(candidate);
  }
}

}  // namespace

RunResult search(const Study& study, const SearchRequest& request, Runner& runner, const RunEnvironment& environment,
                 RunResult result, const ResultFolder& folder, const RunObserver& observer) {
  if (!request.repair.empty() && study.find(request.repair) == nullptr) {
    throw Error(Error::Kind::Usage, "unknown_candidate", fmt::format("The study has no candidate {}.", request.repair),
                "Name one of its candidates.");
  }
  result.baseline = study.baseline;
  result.conditions = study.conditions;
  if (!result.search) result.search = SearchRecord{request.exhaustive};
  reopen(result);
  result.search->wasRepair = !request.repair.empty();
  result.candidates.insert(result.candidates.begin(), entryFor(*study.find(study.baseline), environment));
  RunRecord record(std::move(result), folder, observer);
  conclude(record, [&] {
    Search(study, request, runner, record, environment)
        .run(study.defaultCandidates && request.repair.empty() ? std::vector<Candidate>() : study.candidates);
  });
  return record.result();
}

}  // namespace tb
