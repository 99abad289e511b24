#include "core/search/search.h"

#include <cmath>
#include <map>
#include <numeric>

#include "core/base/error.h"
#include "core/results/history.h"
#include "core/search/batch_sweep.h"
#include "core/search/screening.h"
#include "core/search/space.h"
#include "core/targets/export.h"
#include "core/tuning/comparison.h"
#include "core/tuning/goal.h"
#include "core/tuning/ranking.h"
#include "core/tuning/remedies.h"

namespace tb {
namespace {

constexpr std::size_t kBaseline = 0;
constexpr std::size_t kFinalists = 3;
/// Screening is good to a few percent, so one that is further behind the best would not win the final.
constexpr double kFinalistMargin = 1.1;
/// Of the budget. The rest is for the final comparison and the sweep.
constexpr double kScreeningShare = 0.75;
constexpr double kScreeningShareBeforeSweep = 0.55;
/// How much of a move's gain another that builds on it could add.
constexpr double kBuildingMargin = 1.3;
constexpr int kMostRemediesInARow = 2;

struct OutOfTime : std::exception {};

class Search {
 public:
  Search(const Study& study, const SearchRequest& request, Runner& runner, RunRecord& record, const Venue& venue)
      : request_(request),
        record_(record),
        result_(record.result()),
        venue_(venue),
        space_(searchSpace(study, result_.objective, venue.capabilities, venue.onGpu)),
        starter_(runner, record, kBaseline),
        contestants_(starter_, record, venue, kBaseline),
        followUp_(starter_, record, venue, kBaseline),
        screening_(contestants_, followUp_, record, kBaseline) {}

  ~Search() { result_.search->spentSeconds += clock_.seconds(); }

  void run(const std::vector<Candidate>& seeds) {
    if (record_[kBaseline].status != Status::Pending) throw BaselineFailed();
    starter_.alwaysGiveBaselineNewInputs();
    try {
      screening_.lookAtBaseline();
      for (const Candidate& seed : seeds) consider(seed.settings, seed.name);
      if (request_.exhaustive) {
        tryAll(Settings(record_[kBaseline].settings), 0);  // a copy, as candidates move when one is added
      } else {
        descend();
      }
      result_.search->finished = true;
    } catch (const OutOfTime&) {  // NOLINT(bugprone-empty-catch): the best so far go to the final
    } catch (const TrialFailure& failure) {
      record_.fail(kBaseline, failure);
      throw BaselineFailed();
    }
    starter_.limitPhases(std::nullopt);
    holdFinal();
    const CandidateResult* best = leader(result_);
    if (best == nullptr || !sweepsBatchSize(result_)) return;
    sweepBatchSize(starter_, contestants_.lineup().room(), record_,
                   static_cast<std::size_t>(best - result_.candidates.data()),
                   std::max(request_.budgetSeconds - clock_.seconds(), request_.budgetSeconds / 10));
  }

 private:
  /// Lower is better: within the limits first, then the objective.
  std::pair<double, double> standing(std::size_t index) {
    const CandidateResult& candidate = record_[index];
    if (!candidate.speedup || candidate.fellBack()) return {HUGE_VAL, HUGE_VAL};
    return {excessOf(result_, candidate), costOf(result_, candidate)};
  }

  /// Each axis in turn from the best so far, and then again for the moves that came close.
  void descend() {
    std::map<const Move*, double> behind;  // the move's cost over that of its axis's best
    for (const bool first : {true, false}) {
      for (const Axis& axis : space_) {
        const Settings start = record_[best_].settings;
        std::map<std::string, double> costs;
        for (auto next = axis.moves.begin(); next != axis.moves.end();) {
          std::vector<const Move*> moves;
          std::vector<Settings> batch;
          for (; next != axis.moves.end() && mayJoin(*next, moves); ++next) {
            const Move& move = *next;
            const bool closeBefore = first || !behind.contains(&move) || behind[&move] <= axis.secondChance;
            const auto base = costs.find(move.buildsOn);
            const bool founded = move.buildsOn.empty() ||
                                 (base != costs.end() && base->second <= standing(best_).second * kBuildingMargin);
            Settings settings = axis.apply(start, move);
            if (!closeBefore || !founded || isIdle(axis, move) || isUnpromising(settings)) continue;
            moves.push_back(&move);
            batch.push_back(std::move(settings));
          }
          screenTogether(batch);
          for (std::size_t at = 0; at < batch.size(); ++at) costs[moves[at]->label] = consider(batch[at]);
        }
        for (const Move& move : axis.moves) {
          const auto cost = costs.find(move.label);
          if (first) behind[&move] = cost != costs.end() ? cost->second / standing(best_).second : HUGE_VAL;
        }
      }
    }
  }

  /// Whether it can compile beside `others`: there are cores for it, and their results do not decide on it.
  bool mayJoin(const Move& move, const std::vector<const Move*>& others) {
    const auto decides = [&](const Move* other) {
      return !other->label.empty() && other->label == (move.label == "compiled-layers" ? "compiled" : move.buildsOn);
    };
    return std::ssize(others) < contestants_.lineup().room().jobs && std::ranges::none_of(others, decides);
  }

  /// Whether the evidence shows that the move would change nothing.
  bool isIdle(const Axis& axis, const Move& move) {
    if (!move.suits(record_[kBaseline].applied)) return true;
    if (axis.name != "attention" || move.label.empty()) return false;
    const auto& ran = record_[best_].ran.attention;
    const bool chosenAnyway = ran == Words{move.label} && !record_[best_].settings.isChanged("attention.backends");
    return chosenAnyway || (record_[kBaseline].ran.attention == Words() && !record_[kBaseline].settings.compiles());
  }

  /// Other runtimes choose their own attention. And where the model compiles into one graph, compiling its layers
  /// saves only compile time.
  bool isUnpromising(const Settings& settings) const {
    if (settings.isChanged("runtime") && settings.isChanged("attention.backends")) return true;
    if (!settings.isChanged("compile.scope") || result_.objective.goal == Goal::TotalTime) return false;
    Settings whole = settings;
    whole.set("compile.scope", Settings()["compile.scope"]);
    return std::ranges::any_of(result_.candidates, [&](const CandidateResult& one) {
      return one.settings == whole && one.status == Status::Ok && one.graphs == 1 && !one.fellBack();
    });
  }

  void tryAll(const Settings& settings, std::size_t axis) {
    if (axis == space_.size()) {
      consider(settings);
      return;
    }
    for (const Move& move : space_[axis].moves) {
      if (!isIdle(space_[axis], move)) tryAll(space_[axis].apply(settings, move), axis + 1);
    }
  }

  /// Screens the settings unless that has been done, and follows their findings to a remedy. Gives the best cost met.
  double consider(const Settings& settings, const std::string& name = {}, int remedies = 0) {
    const auto index = screened(settings, name);
    if (!index) return HUGE_VAL;
    takeIfBest(*index);
    const double cost = standing(*index).second;

    Settings remedied = record_[*index].settings;
    for (const Finding& finding : record_[*index].findings) remedied = mended(remedied, finding);
    if (remedied == record_[*index].settings || remedies == kMostRemediesInARow) return cost;
    return std::min(cost, consider(remedied, labelOf(remedied, space_) + "-mended", remedies + 1));
  }

  /// The settings as a study would read them, with their diagnostics. Empty if its target cannot express them.
  std::optional<Candidate> validated(const Settings& settings) {
    CandidateResult probe;
    probe.name = result_.baseline;
    probe.settings = settings;
    const Study study = readStudy(studyTextOf(result_, {&probe}), "/", venue_.capabilities);
    if (study.blocker) return std::nullopt;
    const Candidate& candidate = study.candidates.front();
    if (study.target().empty() || hasErrors(candidate.diagnostics)) return candidate;
    const Export made = exported(candidate.settings, findTarget(study.target()));
    return made.unsupported().empty() ? std::optional(candidate) : std::nullopt;
  }

  Export exported(const Settings& settings, const Target& target) {
    try {
      const Chosen chosen{settings, statedKeys({}, settings, &record_[kBaseline].settings)};
      if (!request_.jobText.empty()) return exportInto(chosen, target, request_.jobText, {venue_.capabilities});
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a job file that cannot be edited rules nothing out
    }
    const Layout& layout = target.layouts.front();
    return exportNew({settings}, target, {layout.name, layout.formats.front(), result_.model},
                     {.capabilities = venue_.capabilities, .fragment = true});
  }

  std::optional<std::size_t> screened(const Settings& settings, std::string name) {
    const std::size_t earlier = result_.candidates.size();
    const auto index = enter(settings, std::move(name));
    screenFrom(earlier);
    return index;
  }

  void screenTogether(const std::vector<Settings>& batch) {
    const std::size_t earlier = result_.candidates.size();
    for (const Settings& settings : batch) enter(settings, {});
    screenFrom(earlier);
    for (std::size_t index = earlier; index < result_.candidates.size(); ++index) takeIfBest(index);
  }

  double screeningSecondsLeft() const {
    return request_.budgetSeconds * (sweepsBatchSize(result_) ? kScreeningShareBeforeSweep : kScreeningShare) -
           clock_.seconds();
  }

  /// Its index among the candidates, to which it is added if it is new. Empty if it is not worth starting.
  std::optional<std::size_t> enter(const Settings& settings, std::string name) {
    const auto candidate = validated(settings);
    if (!candidate) return std::nullopt;
    auto& all = result_.candidates;
    const auto known =
        std::find_if(all.begin(), all.end(), [&](const auto& one) { return one.settings == candidate->settings; });
    if (known != all.end()) return static_cast<std::size_t>(known - all.begin());
    auto [status, findings] = screen(*candidate, venue_);
    if (status != Status::Pending || !findings.empty() || all.size() == kMostCandidates) return std::nullopt;

    const std::string wanted = name.empty() ? labelOf(settings, space_) : std::move(name);
    name = wanted;
    for (int number = 2; result_.find(name) != nullptr; ++number) name = wanted + "-" + std::to_string(number);
    all.emplace_back().name = name;
    all.back().settings = candidate->settings;
    return all.size() - 1;
  }

  /// The candidates from that index on, which are new.
  void screenFrom(std::size_t first) {
    auto& all = result_.candidates;
    std::vector<std::size_t> indices(all.size() - first);
    std::iota(indices.begin(), indices.end(), first);
    if (indices.empty()) return;
    const double left = screeningSecondsLeft();
    if (left > 0) {
      saveStudy();
      starter_.limitPhases(left);
      const bool byTime = result_.objective.goal != Goal::Memory && standing(best_).first == 0;
      screening_.lookAt(indices, request_.exhaustive || !byTime ? 0 : *record_[best_].speedup);
      starter_.limitPhases(std::nullopt);
    }
    // That says nothing about the candidate, which a later start may try again.
    const auto wasCutShort = [&](const CandidateResult& one) {
      return left <= 0 || (one.status == Status::Timeout && left < *result_.conditions["measure.timeout_s"].number());
    };
    const auto kept = std::remove_if(all.begin() + static_cast<std::ptrdiff_t>(first), all.end(), wasCutShort);
    if (kept == all.end()) return;
    all.erase(kept, all.end());
    for (const std::size_t index : indices) contestants_.forget(index);
    for (std::size_t index = first; index < all.size(); ++index) takeIfBest(index);
    saveStudy();
    throw OutOfTime();
  }

  void takeIfBest(std::size_t index) {
    const auto [excess, cost] = standing(index);
    const auto [bestExcess, bestCost] = standing(best_);
    if (std::pair(excess, cost * (1 + kSmallestGap)) < std::pair(bestExcess, bestCost)) best_ = index;
  }

  /// From new samples: those that chose the finalists flatter them.
  void holdFinal() {
    std::vector<std::size_t> finalists;
    for (std::size_t index = kBaseline + 1; index < result_.candidates.size(); ++index) {
      const auto [excess, cost] = standing(index);
      const auto [bestExcess, bestCost] = standing(best_);
      const bool close = excess <= bestExcess + kFinalistMargin - 1 && cost <= bestCost * kFinalistMargin;
      // An earlier start may have screened what the job file, as it is now, cannot take.
      if (std::isfinite(cost) && close && validated(record_[index].settings)) finalists.push_back(index);
    }
    std::sort(finalists.begin(), finalists.end(),
              [&](auto a, auto b) { return std::pair(a != best_, standing(a)) < std::pair(b != best_, standing(b)); });
    finalists.resize(std::min(finalists.size(), kFinalists));
    finalists.push_back(kBaseline);
    contestants_.lineup().keepOnly({});
    for (const std::size_t index : finalists) {
      record_[index].status = Status::Pending;
      record_[index].samplesMs.clear();
      record_[index].baselineSamplesMs.clear();
    }
    const double left = std::max(0.0, request_.budgetSeconds - clock_.seconds());
    const double timing =
        std::min(*result_.conditions["measure.budget_s"].number(), left / (sweepsBatchSize(result_) ? 6 : 3));
    comparePending(starter_, contestants_, followUp_, record_, kBaseline, timing);
  }

  void saveStudy() const {
    std::vector<const CandidateResult*> all;
    all.reserve(result_.candidates.size());
    for (const CandidateResult& candidate : result_.candidates) all.push_back(&candidate);
    writeFile(record_.folder().studyFile(), studyTextOf(result_, all));
  }

  const SearchRequest& request_;
  RunRecord& record_;
  RunResult& result_;
  const Venue& venue_;
  const Stopwatch clock_;
  const std::vector<Axis> space_;
  TrialStarter starter_;
  Contestants contestants_;
  FollowUp followUp_;
  Screening screening_;
  std::size_t best_ = kBaseline;
};

/// What an earlier start had finished looking at stands as screened. Its baseline is measured again.
void reopen(RunResult& result) {
  result.state = RunResult::State::Running;
  result.noiseFloor.reset();
  result.search = SearchRecord{result.search->exhaustive, false, result.search->spentSeconds};
  std::erase_if(result.candidates,
                [&](const auto& one) { return one.status == Status::Cancelled || one.name == result.baseline; });
  for (CandidateResult& candidate : result.candidates) {
    if (!candidate.schedule.empty()) candidate.schedule = kScreening;
    candidate.confirmation.reset();
    std::erase_if(candidate.findings,
                  [](const Finding& one) { return one.code == kLostLeadCode || one.code == kDisturbedCode; });
  }
}

}  // namespace

RunResult search(const Study& study, const SearchRequest& request, Runner& runner, const Venue& venue, RunResult result,
                 const ResultFolder& folder, const RunObserver& observer) {
  result.baseline = study.baseline;
  result.conditions = study.conditions;
  if (!result.search) result.search = SearchRecord{request.exhaustive};
  reopen(result);
  result.candidates.insert(result.candidates.begin(), entryFor(*study.find(study.baseline), venue));
  RunRecord record(std::move(result), folder, observer);
  conclude(record, [&] {
    Search(study, request, runner, record, venue)
        .run(study.defaultCandidates ? std::vector<Candidate>() : study.candidates);
  });
  return record.result();
}

}  // namespace tb
