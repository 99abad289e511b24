#pragma once

#include "core/machines/machine.h"
#include "core/measure/schedule/run_record.h"
#include "core/search/ablations.h"
#include "core/search/space.h"
#include "core/targets/export.h"

namespace tb {

/// The baseline's index among a search's candidates.
inline constexpr std::size_t kBaseline = 0;

/// The candidates that a search has entered, and which of them is the best so far.
class Leaderboard {
 public:
  using Indices = std::vector<std::size_t>;

  Leaderboard(const SearchRequest& request, RunRecord& record, const RunEnvironment& environment,
              const std::vector<Axis>& space)
      : request_(request), record_(record), result_(record.result()), environment_(environment), space_(space) {}

  std::size_t best() const { return best_; }
  void setBest(std::size_t index) { best_ = index; }

  std::size_t indexOf(const CandidateResult& candidate) const;
  std::vector<const CandidateResult*> at(const Indices& indices) const;
  std::optional<std::size_t> find(const Settings& settings) const;
  /// Adds the settings as a candidate if they are new, and returns its index. Empty if it cannot run or be added.
  std::optional<std::size_t> enter(const Settings& settings, std::string name);
  /// Validates the settings as a study's candidate. Empty if the study is blocked, or its target cannot express them.
  std::optional<Candidate> validated(const Settings& settings) const;
  /// The candidate's sort key, lower being better: its excess over the limits, then its cost under the objective.
  std::pair<double, double> standing(std::size_t index) const;
  void takeIfBest(std::size_t index);
  bool isCloseToBest(std::size_t index, double margin) const;
  std::vector<Ablation> ablationsOfBest() const;
  void saveStudy() const;

 private:
  Export exported(const Settings& settings, const Target& target) const;

  const SearchRequest& request_;
  RunRecord& record_;
  RunResult& result_;
  const RunEnvironment& environment_;
  const std::vector<Axis>& space_;
  std::size_t best_ = kBaseline;
};

}  // namespace tb
