#include "core/search/budget.h"

namespace tb {
namespace {

/// Compile time with a warm cache, as a share of the cold time.
constexpr double kWarmCompileShare = 0.4;
/// The cost of screening one candidate, in turns: two rounds, the check and the trace.
constexpr double kTurnsToScreen = 10;

}  // namespace

double Budget::toScreen() const {
  return pool_.startSeconds() + kTurnsToScreen * pool_.turnSeconds();
}

double Budget::toRestart(const CandidateResult& candidate) const {
  const double share = candidate.compileCacheHit == true ? 1 : kWarmCompileShare;
  return pool_.startSeconds() + share * candidate.compileSeconds.value_or(0);
}

double Budget::toStartFinal(const std::vector<const CandidateResult*>& finalists) const {
  if (finalists.empty()) return 0;
  const double loads = tracesApart_ ? 2 : 1;
  double seconds = (loads + 2) * pool_.startSeconds() + toRestart(*finalists.front());
  for (const CandidateResult* finalist : finalists) seconds += loads * toRestart(*finalist);
  return seconds;
}

double Budget::toHoldFinal(const std::vector<const CandidateResult*>& finalists) const {
  constexpr std::size_t kConfirmingTurns = 3;
  const auto turns = static_cast<double>(finalists.empty() ? 0 : finalists.size() + 1 + kConfirmingTurns);
  return toStartFinal(finalists) + kMinRounds * turns * pool_.turnSeconds();
}

}  // namespace tb
