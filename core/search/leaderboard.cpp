#include "core/search/leaderboard.h"

#include <cmath>

#include "core/base/error.h"
#include "core/measure/schedule/comparison.h"
#include "core/measure/verdict/eligibility.h"
#include "core/measure/verdict/goal.h"
#include "core/measure/verdict/ranking.h"
#include "core/results/history.h"

namespace tb {

std::size_t Leaderboard::indexOf(const CandidateResult& candidate) const {
  return static_cast<std::size_t>(&candidate - result_.candidates.data());
}

std::vector<const CandidateResult*> Leaderboard::at(const Indices& indices) const {
  std::vector<const CandidateResult*> candidates;
  candidates.reserve(indices.size());
  for (const std::size_t index : indices) candidates.push_back(&result_.candidates[index]);
  return candidates;
}

std::optional<std::size_t> Leaderboard::find(const Settings& settings) const {
  const auto known = std::ranges::find(result_.candidates, settings, &CandidateResult::settings);
  return known != result_.candidates.end() ? std::optional(indexOf(*known)) : std::nullopt;
}

std::optional<std::size_t> Leaderboard::enter(const Settings& settings, std::string name) {
  const auto candidate = validated(settings);
  if (!candidate) return std::nullopt;
  auto& all = result_.candidates;
  if (const auto known = find(candidate->settings)) return known;
  auto [status, findings] = screen(*candidate, environment_);
  if (status != Status::Pending || !findings.empty() || all.size() == kMaxCandidates) return std::nullopt;

  const std::string wanted = name.empty() ? labelOf(settings, space_) : std::move(name);
  name = wanted;
  for (int number = 2; result_.find(name) != nullptr; ++number) name = wanted + "-" + std::to_string(number);
  all.emplace_back().name = name;
  all.back().settings = candidate->settings;
  return all.size() - 1;
}

std::optional<Candidate> Leaderboard::validated(const Settings& settings) const {
  CandidateResult probe;
  probe.name = result_.baseline;
  probe.settings = settings;
  const Study study = readStudy(studyTextOf(result_, {&probe}), "/", environment_.capabilities);
  if (study.blocker) return std::nullopt;
  const Candidate& candidate = study.candidates.front();
  if (study.target().empty() || hasErrors(candidate.diagnostics)) return candidate;
  const Export made = exported(candidate.settings, findTarget(study.target()));
  return made.unsupported().empty() ? std::optional(candidate) : std::nullopt;
}

std::pair<double, double> Leaderboard::standing(std::size_t index) const {
  const CandidateResult& candidate = record_[index];
  if (!candidate.speedup || whyIneligible(result_, candidate)) return {HUGE_VAL, HUGE_VAL};
  return {excessOf(result_, candidate), costOf(result_, candidate)};
}

void Leaderboard::takeIfBest(std::size_t index) {
  const auto [excess, cost] = standing(index);
  const auto [bestExcess, bestCost] = standing(best_);
  if (std::pair(excess, cost * (1 + kSmallestGap)) < std::pair(bestExcess, bestCost)) best_ = index;
}

bool Leaderboard::isCloseToBest(std::size_t index, double margin) const {
  const auto [excess, cost] = standing(index);
  const auto [bestExcess, bestCost] = standing(best_);
  return std::isfinite(cost) && excess <= bestExcess + margin - 1 && cost <= bestCost * margin;
}

std::vector<Ablation> Leaderboard::ablationsOfBest() const {
  return ablationsOf(record_[best_].settings, record_[kBaseline].settings);
}

void Leaderboard::saveStudy() const {
  std::vector<const CandidateResult*> all;
  all.reserve(result_.candidates.size());
  for (const CandidateResult& candidate : result_.candidates) all.push_back(&candidate);
  writeFile(record_.folder().studyFile(), studyTextOf(result_, all));
}

Export Leaderboard::exported(const Settings& settings, const Target& target) const {
  try {
    const ExportRequest chosen{settings, statedKeys({}, settings, &record_[kBaseline].settings)};
    if (!request_.jobText.empty()) return exportInto(chosen, target, request_.jobText, {environment_.capabilities});
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a job file that cannot be edited rules nothing out
  }
  const Layout& layout = target.layouts.front();
  return exportNew({settings}, target, {layout.name, layout.formats.front(), result_.model},
                   {.capabilities = environment_.capabilities, .fragment = true});
}

}  // namespace tb
