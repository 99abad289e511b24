#include "core/measure/verdict/goal.h"

#include <limits>

#include "core/measure/verdict/eligibility.h"

namespace tb {

std::optional<double> comparableStepMs(const RunResult& result, const CandidateResult& candidate) {
  const CandidateResult* baseline = result.find(result.baseline);
  if (baseline == nullptr || !baseline->medianMs || !candidate.speedup) return std::nullopt;
  // Under a goal for one token, the speed-up is not the step's.
  return result.objective.isAboutAToken() ? candidate.stepMs() : *baseline->stepMs() / *candidate.speedup;
}

double costOf(const RunResult& result, const CandidateResult& candidate) {
  constexpr double kUnknown = std::numeric_limits<double>::infinity();
  auto stepMs = comparableStepMs(result, candidate);
  if (!stepMs) return kUnknown;
  const Objective& objective = result.objective;
  if (objective.goal == Goal::Memory)
    return candidate.peakMemoryBytes ? static_cast<double>(*candidate.peakMemoryBytes) : kUnknown;
  if (objective.isAboutAToken()) {
    const CandidateResult& baseline = *result.find(result.baseline);
    return (objective.goal == Goal::Token ? baseline.token : baseline.firstToken).ms.value_or(kUnknown) /
           *candidate.speedup;
  }
  if (objective.goal != Goal::TotalTime) return *stepMs;
  if (candidate.verdict == Verdict::Tie && !candidate.wasOnlyScreened()) *stepMs *= *candidate.speedup;
  return candidate.compileSeconds.value_or(0) + *stepMs / 1000 * static_cast<double>(objective.steps.value_or(1));
}

bool sweepsBatchSize(const RunResult& result) {
  return result.search && !result.isCommand() && result.objective.goal == Goal::Throughput &&
         result.inputs["batch_size"].isInteger();
}

double excessOf(const RunResult& result, const CandidateResult& candidate) {
  if (sweepsBatchSize(result)) return 0;
  return result.objective.excess({candidate.latencyMs ? candidate.latencyMs : comparableStepMs(result, candidate),
                                  candidate.heldMemoryBytes ? candidate.heldMemoryBytes : candidate.peakMemoryBytes,
                                  candidate.firstToken.ms, candidate.token.ms});
}

std::vector<const CandidateResult*> paretoFront(const RunResult& result) {
  std::vector<const CandidateResult*> sound;
  for (const CandidateResult& one : result.candidates) {
    if (one.status == Status::Ok && comparableStepMs(result, one) && one.peakMemoryBytes && !whyIneligible(result, one))
      sound.push_back(&one);
  }
  std::sort(sound.begin(), sound.end(), [](const auto* a, const auto* b) {
    return std::pair(-*a->speedup, a->peakMemoryBytes) < std::pair(-*b->speedup, b->peakMemoryBytes);
  });
  std::vector<const CandidateResult*> front;
  for (const CandidateResult* one : sound) {
    if (front.empty() || one->peakMemoryBytes < front.back()->peakMemoryBytes) front.push_back(one);
  }
  return front;
}

}  // namespace tb
