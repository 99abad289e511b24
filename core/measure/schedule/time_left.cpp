#include "core/measure/schedule/time_left.h"

#include <algorithm>

#include "core/base/units.h"
#include "core/measure/verdict/turns.h"
#include "core/settings/sections/module_entries.h"

namespace tb {

TimeLeft estimateTimeLeft(const RunResult& result, const Progress& progress, const Pace& pace) {
  constexpr double kConfirming = 3;  // the leader, and the baseline twice
  double pending = 0;
  double unstarted = 0;
  double untraced = 0;
  bool compiles = false;
  for (const CandidateResult& one : result.candidates) {
    const bool isPending = one.status == Status::Pending;
    const bool hasStarted = one.name == result.baseline ? !result.inputs.isNull() : one.outputError.has_value();
    pending += isPending ? 1 : 0;
    unstarted += isPending && !hasStarted ? 1 : 0;
    untraced += (isPending || one.status == Status::Ok) && one.trace.empty() ? 1 : 0;
    compiles |= isPending && !hasStarted && (compilesAnywhere(one.settings) || one.settings.isChanged(keys::runtime));
  }
  const double budget = result.conditions.get(keys::measure::budget_s);
  const auto toTime = [&](double candidates, double seconds) {
    return std::clamp(seconds, kMinRounds * candidates * pace.turn, kMaxRounds * candidates * pace.turn);
  };
  // While rounds are timed, their own pace says what is left of them.
  if (progress.phase == "confirming")
    return {progress.left.seconds > 0 ? progress.left.seconds : toTime(kConfirming, budget / 2)};
  double seconds = unstarted * pace.load + untraced * (pace.tracesApart ? pace.load : pace.turn);
  seconds += progress.left.seconds > 0 ? progress.left.seconds : toTime(pending, budget);
  return {seconds + kConfirming * pace.load + toTime(kConfirming, budget / 2), compiles};
}

std::string describeTimeLeft(const TimeLeft& left, double age) {
  const double seconds = std::ceil(left.seconds - (left.besidesCompiling ? 0 : age));
  if (seconds <= 0) return {};
  return "up to " + formatClock(seconds) + (left.besidesCompiling ? " left, besides compiling" : " left");
}

}  // namespace tb
