#include "core/workflows/recheck.h"

#include <fmt/core.h>

#include "core/base/error.h"
#include "core/measure/verdict/eligibility.h"
#include "core/measure/verdict/wording.h"
#include "core/results/history.h"

namespace tb {
namespace {

constexpr const char* kMeasureAgain = "Check again on a quiet machine.";

std::optional<Finding> regressionOf(const std::string& choice, const RunResult& stored, const RunResult& again,
                                    const RegressionLimits& allowed) {
  if (!isSameKindOfDevice(stored, again)) return std::nullopt;
  const auto [step, speedup, memory] = changesOf(choice, stored, again);
  const std::tuple<const Change&, std::optional<double>, const char*, const char*> limits[] = {
      {step, allowed.slowdown, "slower", "step"}, {memory, allowed.memoryGrowth, "more_memory", "peak memory"}};
  for (const auto& [change, most, code, what] : limits) {
    if (!most) continue;
    if (!change.stored || !change.now) {
      return Finding{Finding::Weight::Failure, "not_measured",
                     fmt::format("One of the two results lacks the {} of {}.", what, choice),
                     "Store a new result, or leave that limit out."};
    }
    const double growth = *change.now / *change.stored - 1;
    if (growth <= *most) continue;
    if (&change == &step && again.find(choice)->wasDisturbed())
      return Finding{Finding::Weight::Failure, "not_measured",
                     "The machine was too busy to compare the step with the stored one.", kMeasureAgain};
    return Finding{
        Finding::Weight::Failure, code,
        fmt::format("The {} of {} has grown by {:.0f}%; the limit is {:g}%.", what, choice, growth * 100, *most * 100),
        "If that is intended, store the new result in place of the old."};
  }
  return std::nullopt;
}

}  // namespace

std::string choiceIn(const RunResult& result, const std::string& asked) {
  if (result.find(asked) != nullptr) return asked;
  if (asked.empty() && result.winner) return *result.winner;
  Words names;
  for (const CandidateResult& candidate : result.candidates) names.push_back(candidate.name);
  throw Error(Error::Kind::Invalid, asked.empty() ? "no_winner" : "unknown_candidate",
              asked.empty() ? "This result has no winner." : fmt::format("This result has no candidate {}.", asked),
              fmt::format("Choose one with --candidate: {}.", listed(names, "or")));
}

RunRequest recheckRequest(RunResult result, const std::string& choice, const fs::path& resultFolder,
                          const RegressionLimits& allowed) {
  result.conditions.set(keys::measure::accept_unchecked, allowed.unchecked);
  result.conditions.set(keys::measure::accept_stand_in, true);  // the choice is made already
  std::vector<const CandidateResult*> again;
  for (const CandidateResult& one : result.candidates) {
    const bool sound = one.status == Status::Ok && !one.fellBack() && !one.wasOnlyScreened();
    if (sound || one.name == choice || one.name == result.baseline) again.push_back(&one);
  }
  RunRequest request{studyTextOf(result, again), fs::current_path(), resultFolder};
  request.objective = result.objective;
  if (result.search && !result.search->sweep.empty())
    request.objective = {Goal::Throughput};  // no limits: they applied to the batch-size sweep
  return request;
}

std::array<Change, 3> changesOf(const std::string& choice, const RunResult& stored, const RunResult& again) {
  const CandidateResult& then = *stored.find(choice);
  const CandidateResult& now = *again.find(choice);
  return {then.meanMs ? Change{"mean_ms", then.meanMs, now.meanMs} : Change{"median_ms", then.medianMs, now.medianMs},
          Change{"speedup", then.speedup, now.speedup},
          Change{"peak_memory_bytes", then.peakMemoryBytes, now.peakMemoryBytes}};
}

bool isSameKindOfDevice(const RunResult& stored, const RunResult& again) {
  const bool onCpu = again.environment.get(env::device) == "cpu";
  return stored.environment[env::device_name] == again.environment[env::device_name] &&
         (!onCpu || stored.environment[env::threads] == again.environment[env::threads]);
}

std::optional<Finding> objectionTo(const std::string& choice, const RunResult& stored, const RunResult& again,
                                   const RegressionLimits& allowed) {
  constexpr const char* kTune = "Choose again, with `tunebench run` or `tunebench tune`.";
  const CandidateResult& chosen = *again.find(choice);
  if (const Finding* cause = chosen.mainFinding()) {
    const bool wrong = chosen.status == Status::Wrong;
    return Finding{
        Finding::Weight::Failure, wrong ? "now_wrong" : "no_longer_applies",
        fmt::format("{} {}. {}", choice, wrong ? "is now wrong" : "no longer applies", cause->messageWithPlace()),
        kTune};
  }
  if (!again.succeeded())
    return Finding{Finding::Weight::Failure, "not_measured", sentence(headline(again).title),
                   "Fix that, and check again."};
  if (const auto lack = whyUnverified(again, chosen); lack && !allowed.unchecked) {
    return Finding{Finding::Weight::Failure, "unchecked",
                   fmt::format("{} is not known to be correct: {}.", choice, *lack),
                   "Fix that, or pass --accept-unchecked."};
  }
  // Tying with another rival loses nothing, but tying with the baseline leaves no reason for the settings.
  const bool holds = again.winner == choice || (chosen.tiesWinner && again.winner != again.baseline);
  if (holds) return regressionOf(choice, stored, again, allowed);
  if (!again.openQuestion.empty() && (chosen.verdict != Verdict::Slower || chosen.wasDisturbed()))
    return Finding{Finding::Weight::Failure, "not_measured", again.openQuestion, kMeasureAgain};
  return Finding{Finding::Weight::Failure, "lost_lead",
                 fmt::format("{} no longer wins. {}", choice, sentence(headline(again).title)), kTune};
}

}  // namespace tb
