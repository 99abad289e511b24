#include "core/results/result_format.h"

#include <fmt/core.h>

#include "core/base/error.h"
#include "core/base/installation.h"
#include "core/document/json.h"
#include "core/settings/rules.h"

namespace tb {
namespace {

Value textOrNull(const std::string& text) {
  return text.empty() ? Value() : Value(text);
}

std::string_view nameOf(Finding::Weight weight) {
  return weight == Finding::Weight::Failure ? "failure" : weight == Finding::Weight::Fallback ? "fallback" : "note";
}

template <typename Enum>
std::optional<Enum> named(const Value& name, std::initializer_list<Enum> choices) {
  for (const Enum choice : choices) {
    if (nameOf(choice) == name.text()) return choice;
  }
  return std::nullopt;
}

std::vector<double> numbers(const Value& list) {
  std::vector<double> result;
  for (const Value& item : list.items()) result.push_back(item.number().value_or(0));
  return result;
}

Value candidateToValue(const CandidateResult& candidate) {
  Value::List findings;
  for (const Finding& finding : candidate.findings) {
    findings.push_back(Value::map({{"code", finding.code},
                                   {"weight", nameOf(finding.weight)},
                                   {"message", finding.message},
                                   {"file", textOrNull(finding.file)},
                                   {"line", finding.line},
                                   {"fix", textOrNull(finding.fix)}}));
  }
  const auto& interval = candidate.speedupInterval;
  const auto& cacheHit = candidate.compileCacheHit;
  return Value::map({{"name", candidate.name},
                     {"status", nameOf(candidate.status)},
                     {"verdict", candidate.verdict ? Value(nameOf(*candidate.verdict)) : Value()},
                     {"median_ms", candidate.medianMs},
                     {"speedup", candidate.speedup},
                     {"speedup_interval", interval ? Value::list({interval->low, interval->high}) : Value()},
                     {"ties_winner", candidate.tiesWinner},
                     {"compile_s", candidate.compileSeconds},
                     {"compile_cache", cacheHit ? Value(*cacheHit ? "warm" : "cold") : Value()},
                     {"steps_to_repay", candidate.stepsToRepay},
                     {"peak_memory_bytes", candidate.peakMemoryBytes},
                     {"graphs", candidate.graphs},
                     {"output_error", candidate.outputError},
                     {"output_tolerance", candidate.outputTolerance},
                     {"gradient_error", candidate.gradientError},
                     {"gradient_tolerance", candidate.gradientTolerance},
                     {"device_health", candidate.health.toValue()},
                     {"disturbed", candidate.wasDisturbed()},
                     {"tracer", textOrNull(candidate.tracer)},
                     {"trace_overhead", candidate.traceOverhead},
                     {"trace", textOrNull(candidate.trace)},
                     {"log", textOrNull(candidate.log)},
                     {"findings", findings},
                     {"settings", candidate.settings.toValue()},
                     {"schedule", textOrNull(candidate.schedule)},
                     {"samples_ms", candidate.samplesMs},
                     {"baseline_samples_ms", candidate.baselineSamplesMs}});
}

CandidateResult candidateFromValue(const Value& value) {
  using enum Status;
  using enum Verdict;
  CandidateResult candidate;
  candidate.name = value["name"].text();
  candidate.settings = readCanonicalSettings(value["settings"]);
  candidate.status =
      named(value["status"], {Ok, Invalid, Unavailable, Wrong, Error, Crash, Timeout}).value_or(Cancelled);
  for (const Value& finding : value["findings"].items()) {
    using Weight = Finding::Weight;
    candidate.findings.push_back({named(finding["weight"], {Weight::Fallback, Weight::Failure}).value_or(Weight::Note),
                                  finding["code"].text(), finding["message"].text(), finding["fix"].text(),
                                  finding["file"].text(), finding["line"].integer()});
  }
  candidate.samplesMs = numbers(value["samples_ms"]);
  candidate.baselineSamplesMs = numbers(value["baseline_samples_ms"]);
  candidate.schedule = value["schedule"].text();
  candidate.verdict = named(value["verdict"], {Baseline, Faster, Slower, Tie});
  candidate.medianMs = value["median_ms"].number();
  candidate.speedup = value["speedup"].number();
  if (const auto ends = numbers(value["speedup_interval"]); ends.size() == 2)
    candidate.speedupInterval = {ends[0], ends[1]};
  candidate.tiesWinner = value["ties_winner"].isTrue();
  candidate.stepsToRepay = value["steps_to_repay"].integer();
  candidate.compileSeconds = value["compile_s"].number();
  if (value["compile_cache"].isText()) candidate.compileCacheHit = value["compile_cache"].text() == "warm";
  candidate.graphs = value["graphs"].integer();
  candidate.peakMemoryBytes = value["peak_memory_bytes"].integer();
  candidate.outputError = value["output_error"].number();
  candidate.outputTolerance = value["output_tolerance"].number();
  candidate.gradientError = value["gradient_error"].number();
  candidate.gradientTolerance = value["gradient_tolerance"].number();
  candidate.health = DeviceHealth::fromValue(value["device_health"]);
  candidate.tracer = value["tracer"].text();
  candidate.traceOverhead = value["trace_overhead"].number();
  candidate.trace = value["trace"].text();
  candidate.log = value["log"].text();
  return candidate;
}

}  // namespace

Value toValue(const RunResult& result) {
  Value value = Value::map({{"format", kResultFormat},
                            {"version", kResultVersion},
                            {"tunebench_version", version()},
                            {"complete", result.state == RunResult::State::Complete},
                            {"started_at", result.startedAt},
                            {"model", result.model}});
  // Defaults are written too: they may change, and a result says what was in force.
  for (const Field& field : studyFields()) value.setPath(field.path(), result.conditions[field.key]);
  value.set("inputs", result.inputs);
  value.set("environment", result.environment);
  value.set("baseline", result.baseline);
  value.set("winner", result.winner);
  Value::List candidates;
  for (const CandidateResult& candidate : result.candidates) candidates.push_back(candidateToValue(candidate));
  value.set("candidates", candidates);
  return value;
}

RunResult resultFromValue(const Value& value) {
  if (value["format"].text() != kResultFormat) {
    throw Error(Error::Kind::Invalid, "not_a_result", "This is not a tunebench result, or it is damaged.",
                "Give a folder that `tunebench run` wrote.");
  }
  if (value["version"].integer() != kResultVersion) {
    throw Error(Error::Kind::Invalid, "unsupported_version",
                fmt::format("This result is version {} of the format, and this tunebench reads version {}.",
                            toJsonLine(value["version"]), kResultVersion),
                "Upgrade tunebench.");
  }
  RunResult result;
  result.state = value["complete"].isTrue() ? RunResult::State::Complete : RunResult::State::Stopped;
  result.startedAt = value["started_at"].text();
  result.model = value["model"].text();
  for (const Field& field : studyFields()) {
    if (const Value* stored = value.findPath(field.path())) result.conditions.set(field.key, *stored);
  }
  result.inputs = value["inputs"];
  result.environment = value["environment"];
  result.baseline = value["baseline"].text();
  for (const Value& candidate : value["candidates"].items()) result.candidates.push_back(candidateFromValue(candidate));
  if (value["winner"].isText() && result.find(value["winner"].text()) != nullptr)
    result.winner = value["winner"].text();
  return result;
}

}  // namespace tb
