#include "core/measure/verdict/wording.h"

#include <map>

#include <fmt/core.h>

#include "core/measure/verdict/eligibility.h"
#include "core/measure/verdict/goal.h"
#include "core/measure/verdict/ranking.h"
#include "core/measure/verdict/turns.h"
#include "core/settings/sections/unmodelled.h"

namespace tb {
namespace {

const std::string kDash(kNotMeasured);

template <typename Predicate>
Words namesOf(const RunResult& result, Predicate matches) {
  Words names;
  for (const CandidateResult& candidate : result.candidates) {
    if (matches(candidate)) names.push_back(candidate.name);
  }
  return names;
}

std::string winnerDetail(const CandidateResult& winner) {
  Words parts{"95% interval " + intervalText(winner), !winner.outputError    ? "outputs could not be checked"
                                                      : winner.gradientError ? "outputs and gradients match"
                                                      : winner.gradientTolerance
                                                          ? "outputs match, gradients could not be checked"
                                                          : "outputs match"};
  if (winner.has(kByModuleCode)) parts.back() += " module by module";
  if (const auto& again = winner.confirmation) {
    const bool fellShort = winner.speedupInterval && again->interval.high < winner.speedupInterval->low;
    parts.push_back("confirmed in new processes" +
                    (fellShort ? ", but at only " + formatRatio(again->ratio) + "×" : ""));
  }
  if (winner.stepsToRepay) {
    parts.push_back(fmt::format("repays compiling after {} step{}{}", formatExactCount(*winner.stepsToRepay),
                                *winner.stepsToRepay == 1 ? "" : "s",
                                winner.compileCacheHit == true ? " (warm cache)" : ""));
  }
  return join(parts, " · ");
}

Words searchNotes(const RunResult& result) {
  const SearchRecord& search = *result.search;
  Words notes{fmt::format("The search tried {} in {}{}.", counted(result.candidates.size(), "candidate"),
                          formatSeconds(search.spentSeconds),
                          search.finished ? "" : ", and ran out of time: tune again to go on")};
  const std::string& end = search.sweepEnd;
  const char* reason = end == "saturated" ? "a larger one gains under 3%"
                       : end == "memory"  ? "a larger one does not fit"
                       : end == "limit"   ? "a larger one is over the limits"
                       : end == "budget"  ? "the time ran out before a larger one"
                                          : "no other could be run";
  if (!end.empty()) {
    notes.push_back(search.bestBatchSize ? fmt::format("Use a batch of {}: {}.", *search.bestBatchSize, reason)
                                         : "No batch size that was tried keeps to the limits.");
  }
  return notes;
}

/// The headline for a win on memory, total time or the limits; empty if it is simply about speed.
std::optional<std::string> titleByObjective(const RunResult& result, const CandidateResult& winner,
                                            const CandidateResult& baseline) {
  const Objective& objective = result.objective;
  if (objective.goal == Goal::Memory) {
    const std::string peak = formatBytes(costOf(result, winner));
    if (&winner == &baseline) return fmt::format("Keep {}: nothing needs less than its {}", winner.name, peak);
    return fmt::format("{} needs the least memory, {}", winner.name, peak);
  }
  if (objective.goal == Goal::TotalTime) {
    return fmt::format("{}{} is done with {} steps soonest, in {}", &winner == &baseline ? "Keep the baseline: " : "",
                       winner.name, formatExactCount(objective.steps.value_or(1)),
                       formatSeconds(costOf(result, winner)));
  }
  if (excessOf(result, baseline) > 0) return winner.name + " is the fastest within the limits";
  return std::nullopt;
}

std::string shortList(Words keys) {
  constexpr std::size_t kMostNamed = 6;
  if (keys.size() > kMostNamed + 1) {
    const std::size_t rest = keys.size() - kMostNamed;
    keys.resize(kMostNamed);
    keys.push_back(fmt::format("{} more", rest));
  }
  return listed(keys, "and");
}

Words notesOn(const RunResult& result, const CandidateResult& winner) {
  Words notes = result.search ? searchNotes(result) : Words();
  if (const Words keys = standInKeys(unmodelledIn(result.conditions)); !keys.empty() && result.winner)
    notes.push_back(fmt::format("This holds for a stand-in, without the job's {}.", shortList(keys)));
  if (const Words names = namesOf(
          result, [&](const auto& one) { return one.verdict && !one.wasOnlyScreened() && excessOf(result, one) > 0; });
      !names.empty()) {
    notes.push_back(fmt::format("Over the limits: {}.", join(names, ", ")));
  }
  if (const Words names = namesOf(result, [](const auto& one) { return one.has(kLostLeadCode); }); !names.empty()) {
    notes.push_back(fmt::format("The speed-up of {} did not hold in new processes.", listed(names, "and")));
  }
  if (const Words ties = namesOf(result, [](const auto& one) { return one.tiesWinner; }); !ties.empty()) {
    notes.push_back(fmt::format("{} cannot be told apart from {}.", listed(ties, "and"), winner.name));
  }
  std::map<std::string, Words> barred;
  for (const CandidateResult& one : result.candidates) {
    if (const auto bar = whyIneligible(result, one); bar && one.speedup > winner.speedup)
      barred[*bar].push_back(one.name);
  }
  for (const auto& [reason, names] : barred) {
    notes.push_back(
        fmt::format("{} cannot win: {}{}.", listed(names, "and"), names.size() > 1 ? "for each, " : "", reason));
  }
  if (winner.verdict == Verdict::Faster && winner.stepsSeen && *winner.stepsSeen < kStepsToWatch) {
    notes.push_back(
        fmt::format("{} was observed for only {}, so a rarer cost would be missed. To see {}, allow more time.",
                    winner.name, counted(static_cast<std::size_t>(*winner.stepsSeen), "step"), kStepsToWatch));
  }
  if (const Words names = namesOf(result, [](const auto& one) { return one.status == Status::Wrong; });
      !names.empty()) {
    notes.push_back(fmt::format("{} gave wrong results.", listed(names, "and")));
  }
  const auto failed = [](const auto& one) { return one.status != Status::Ok && one.status != Status::Wrong; };
  if (const Words names = namesOf(result, failed); !names.empty()) {
    notes.push_back(fmt::format("{} could not be measured.", listed(names, "and")));
  }
  if (const Words names = namesOf(result, [](const auto& one) { return one.wasDisturbed(); }); !names.empty()) {
    notes.push_back(
        fmt::format("The machine was disturbed while {} ran, so the times may be too long.", listed(names, "and")));
  }
  if (const CandidateResult* baseline = result.find(result.baseline)) {
    if (const std::string& output = baseline->applied.get(facts::stand_in_loss); !output.empty()) {
      notes.push_back(fmt::format(
          "The model returns no loss, so the mean square of {} was trained. Give the job's in workload.loss.", output));
    }
    if (const std::string& optimizer = baseline->applied.get(facts::stand_in_optimizer); !optimizer.empty())
      notes.push_back(fmt::format("It was trained with {}, as AdamW takes no sparse gradients.", optimizer));
  }
  const auto apart = [](const auto& one) { return contains(Words{"groups", "pairs", "blocks"}, one.schedule); };
  if (!namesOf(result, apart).empty()) {
    notes.emplace_back(
        "The candidates did not fit in memory together, so they were compared with the baseline in separate groups.");
  }
  if (const auto& twin = result.noiseFloor) {
    notes.push_back(fmt::format("Noise floor: a second copy of the baseline measured {}× ({}–{}).",
                                formatRatio(twin->ratio), formatRatio(twin->interval.low),
                                formatRatio(twin->interval.high)));
  }
  return notes;
}

Headline unfinished(const RunResult& result) {
  const bool running = result.state == RunResult::State::Running;
  const CandidateResult* ahead = leader(result);
  std::string detail =
      result.search
          ? (running ? "Each candidate is screened quickly; the best few are then timed in interleaved rounds."
                     : "Tune again to go on from here.")
      : running ? "Every candidate is warmed up first, then timed in interleaved rounds."
                : "Run again for a verdict.";
  if (ahead != nullptr && ahead->name != result.baseline) {
    detail = fmt::format("{} {} at {}.", ahead->name, running ? "leads so far" : "was leading", speedupText(*ahead));
  }
  return {running ? "Measuring…" : "Stopped before a verdict", detail, {}};
}

}  // namespace

Headline headline(const RunResult& result) {
  const CandidateResult* baseline = result.find(result.baseline);
  if (baseline == nullptr) return {"There is no baseline", "Run again.", {}};
  if (const Finding* cause = baseline->mainFinding(); cause != nullptr && cause->weight == Finding::Weight::Failure) {
    return {fmt::format("The baseline, {}, could not be measured", baseline->name), cause->message, {cause->fix}};
  }
  if (result.state != RunResult::State::Complete) return unfinished(result);
  if (!result.winner && withholdsWinner(result.conditions)) {
    return {"No winner: only a stand-in for the job was measured",
            fmt::format(
                "It lacks the job's {}. {} To name one anyway, set measure.accept_stand_in, or pass --accept-stand-in.",
                shortList(standInKeys(unmodelledIn(result.conditions))),
                offerCommand(result.conditions[keys::measure::job_command].text())),
            notesOn(result, *baseline)};
  }
  if (!result.winner) {
    return {"No candidate can be recommended",
            baseline->fellBack() ? "The baseline's settings did not take effect, and nothing else is as good."
                                 : "No candidate is known to meet the limits.",
            notesOn(result, *baseline)};
  }
  const CandidateResult& winner = *result.find(*result.winner);
  if (const auto bar = whyIneligible(result, winner); bar && &winner != baseline) {
    return {
        fmt::format("{} would no longer win", winner.name),
        fmt::format("An earlier release named it the winner, at {}, but {}. Measure it again with `tunebench check`.",
                    speedupText(winner), *bar),
        notesOn(result, winner)};
  }
  if (!result.openQuestion.empty()) {
    return {fmt::format("Keep {} for now: the result is inconclusive", winner.name),
            result.openQuestion + " Measure again, on a quiet machine or for longer.", notesOn(result, winner)};
  }
  const std::string step =
      winner.token.ms
          ? fmt::format("The first token takes {}, and each later one {}.",
                        formatMilliseconds(winner.firstToken.ms.value_or(0)), formatMilliseconds(*winner.token.ms))
          : fmt::format("A step takes {}.", formatMilliseconds(winner.stepMs().value_or(0)));
  if (auto title = titleByObjective(result, winner, *baseline))
    return {std::move(*title), step, notesOn(result, winner)};
  if (winner.verdict == Verdict::Faster) {
    const Goal goal = result.objective.goal;
    const char* measure = goal == Goal::FirstToken ? " to the first token"
                          : goal == Goal::Token    ? " for each token"
                                                   : "";
    return {fmt::format("{} is {} as fast as {}{}", winner.name, speedupText(winner), baseline->name, measure),
            winnerDetail(winner), notesOn(result, winner)};
  }
  if (&winner != baseline) {
    return {fmt::format("Use {}: it is as fast as {}, which fell back", winner.name, baseline->name), step,
            notesOn(result, winner)};
  }
  if (result.search && !result.search->finished && result.candidates.size() == 1)
    return {fmt::format("The time ran out before any alternative to {} was tried", winner.name), step,
            notesOn(result, winner)};
  const auto fasterButBarred = [&](const auto& one) {
    return one.verdict == Verdict::Faster && whyIneligible(result, one);
  };
  const std::size_t timed =
      namesOf(result, [&](const auto& one) { return one.speedup && !whyIneligible(result, one); }).size();
  return {fmt::format("Keep {}: {}", winner.name,
                      timed <= 1                                                ? "there is no valid alternative"
                      : std::ranges::any_of(result.candidates, fasterButBarred) ? "no eligible candidate is faster"
                                                                                : "nothing is measurably faster"),
          step, notesOn(result, winner)};
}

std::string speedupText(const CandidateResult& candidate) {
  if (!candidate.speedup || candidate.verdict == Verdict::Baseline) return kDash;
  return (candidate.verdict == Verdict::Tie ? "≈ " : "") + formatRatio(*candidate.speedup) + "×";
}

std::string intervalText(const CandidateResult& candidate) {
  const auto& interval = candidate.speedupInterval;
  return interval ? formatRatio(interval->low) + "–" + formatRatio(interval->high) : kDash;
}

std::string tokenTimeText(const TokenTime& time) {
  return time.ms ? formatMilliseconds(*time.ms) : kDash;
}

std::string outcomeText(const RunResult& result, const CandidateResult& candidate) {
  switch (candidate.status) {
    case Status::Pending: return candidate.samplesMs.empty() ? "waiting" : "measuring";
    case Status::Wrong: return candidate.has("gradient_mismatch") ? "wrong gradients" : "wrong outputs";
    case Status::Error: return "failed";
    case Status::Crash: return "crashed";
    case Status::Timeout: return "timed out";
    case Status::Ok: break;
    default: return std::string(nameOf(candidate.status));
  }
  if (candidate.fellBack()) return "fell back";
  if (candidate.has(kSlowsDownCode)) return "slows down";
  if (candidate.has(kUnconfirmedCode)) return "unconfirmed";
  if (whyIneligible(result, candidate)) return "unchecked";
  if (result.winner == candidate.name) return "winner";
  if (candidate.wasOnlyScreened()) return result.state == RunResult::State::Running ? "screened" : "screened out";
  if (candidate.verdict && excessOf(result, candidate) > 0) return "over the limits";
  const bool tied =
      candidate.verdict == Verdict::Tie || (candidate.wasDisturbed() && candidate.verdict != Verdict::Baseline);
  if (!result.openQuestion.empty() && tied) return "undecided";
  if (candidate.tiesWinner) return "ties winner";
  return candidate.verdict ? std::string(nameOf(*candidate.verdict)) : "ok";
}

ResultCells::ResultCells(const RunResult& result) : result_(result) {
  std::optional<double> shortest;
  std::optional<std::int64_t> smallest;
  for (const CandidateResult& one : result.candidates) {
    if (one.medianMs && (!shortest || one.medianMs < shortest)) shortest = one.medianMs;
    if (one.peakMemoryBytes && (!smallest || one.peakMemoryBytes < smallest)) smallest = one.peakMemoryBytes;
  }
  time_ = durationScale(shortest.value_or(0) * 1e6);
  memory_ = byteScale(static_cast<double>(smallest.value_or(0)));
  for (const CandidateResult& one : result.candidates) {
    const auto joules = one.health.energyJoules;
    if (joules && (!energy_ || *joules < 1)) energy_ = *joules < 1 ? Scale{1e-3, " mJ", 1} : Scale{1, " J", 2};
  }
}

std::string ResultCells::median(const CandidateResult& candidate) const {
  return candidate.medianMs ? time_(*candidate.medianMs * 1e6) : kDash;
}

std::string ResultCells::mean(const CandidateResult& candidate) const {
  return candidate.meanMs ? time_(*candidate.meanMs * 1e6) : kDash;
}

std::string ResultCells::memory(const CandidateResult& candidate) const {
  return candidate.peakMemoryBytes ? memory_(static_cast<double>(*candidate.peakMemoryBytes)) : kDash;
}

std::string ResultCells::compileTime(const CandidateResult& candidate) {
  if (!candidate.compileSeconds) return kDash;
  return fmt::format("{}{:.1f} s", candidate.compileCacheHit == true ? "warm " : "", *candidate.compileSeconds);
}

std::string ResultCells::stepsToRepay(const CandidateResult& candidate) {
  return candidate.stepsToRepay ? formatExactCount(*candidate.stepsToRepay) : kDash;
}

std::string ResultCells::traceOverhead(const CandidateResult& candidate) {
  return candidate.traceOverhead ? fmt::format("{:+.0f}%", *candidate.traceOverhead * 100) : kDash;
}

std::string ResultCells::energy(const CandidateResult& candidate) const {
  return candidate.health.energyJoules ? (*energy_)(*candidate.health.energyJoules) : kDash;
}

std::string ResultCells::outputs(const CandidateResult& candidate) const {
  if (candidate.status == Status::Wrong) return "differ";
  if (!candidate.outputTolerance) return kDash;
  if (whyUnverified(result_, candidate)) return "unchecked";
  return candidate.has(kByModuleCode) ? "match by module" : "match";
}

}  // namespace tb
