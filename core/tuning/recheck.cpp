#include "core/tuning/recheck.h"

#include <fmt/core.h>

#include "core/base/error.h"
#include "core/results/history.h"
#include "core/tuning/wording.h"

namespace tb {

std::string choiceIn(const RunResult& result, const std::string& asked) {
  if (result.find(asked) != nullptr) return asked;
  if (asked.empty() && result.winner) return *result.winner;
  Words names;
  for (const CandidateResult& candidate : result.candidates) names.push_back(candidate.name);
  throw Error(Error::Kind::Invalid, asked.empty() ? "no_winner" : "unknown_candidate",
              asked.empty() ? "This result has no winner." : fmt::format("This result has no candidate {}.", asked),
              fmt::format("Choose one with --candidate: {}.", listed(names, "or")));
}

RunRequest recheckRequest(const RunResult& result, const std::string& choice, const fs::path& resultFolder) {
  std::vector<const CandidateResult*> again;
  for (const CandidateResult& one : result.candidates) {
    const bool sound = one.status == Status::Ok && !one.fellBack() && !one.wasOnlyScreened();
    if (sound || one.name == choice || one.name == result.baseline) again.push_back(&one);
  }
  RunRequest request{studyTextOf(result, again), fs::current_path(), resultFolder};
  request.objective = result.objective;
  if (result.search && !result.search->sweep.empty())
    request.objective = {Goal::Throughput};  // its limits chose a batch size
  return request;
}

std::optional<Finding> objectionTo(const std::string& choice, const RunResult& again) {
  constexpr auto kFailure = Finding::Weight::Failure;
  constexpr const char* kTune = "Choose again, with `tunebench run` or `tunebench tune`.";
  const CandidateResult& chosen = *again.find(choice);
  if (const Finding* cause = chosen.mainFinding()) {
    const bool wrong = chosen.status == Status::Wrong;
    return Finding{
        kFailure, wrong ? "now_wrong" : "no_longer_applies",
        fmt::format("{} {}. {}", choice, wrong ? "is now wrong" : "no longer applies", cause->messageWithPlace()),
        kTune};
  }
  if (!again.succeeded())
    return Finding{kFailure, "not_measured", sentence(headline(again).title), "Mend that, and check again."};
  // Tying with another rival loses nothing, but tying with the baseline leaves no reason for the settings.
  const bool holds = again.winner == choice || (chosen.tiesWinner && again.winner != again.baseline);
  if (holds) return std::nullopt;
  return Finding{kFailure, "lost_lead",
                 fmt::format("{} has lost its lead. {}", choice, sentence(headline(again).title)), kTune};
}

}  // namespace tb
