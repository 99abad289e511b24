#include "core/results/result_format.h"

#include <fmt/core.h>

#include "core/base/error.h"
#include "core/base/installation.h"
#include "core/document/json.h"
#include "core/settings/rules/rules.h"
#include "core/settings/sections/unmodelled.h"

namespace tb {
namespace {

Value textOrNull(const std::string& text) {
  return text.empty() ? Value() : Value(text);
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

Value ratioToValue(const std::optional<Ratio>& ratio) {
  if (!ratio) return {};
  return Value::map(
      {{"speedup", ratio->ratio}, {"speedup_interval", Value::list({ratio->interval.low, ratio->interval.high})}});
}

std::optional<Ratio> ratioFromValue(const Value& value) {
  const auto ends = numbers(value["speedup_interval"]);
  return ends.size() == 2 ? std::optional(Ratio{value["speedup"].number().value_or(0), {ends[0], ends[1]}})
                          : std::nullopt;
}

std::optional<Words> wordsIfList(const Value& value) {
  return value.isList() ? std::optional(value.texts()) : std::nullopt;
}

Value findingToValue(const Finding& finding) {
  const Value excerpt = Value::map({{"first_line", finding.excerptLine}, {"lines", finding.excerpt}});
  return Value::map({{"code", finding.code},
                     {"weight", nameOf(finding.weight)},
                     {"message", finding.message},
                     {"file", textOrNull(finding.file)},
                     {"line", finding.line},
                     {"fix", textOrNull(finding.fix)},
                     {"fix_settings", finding.remedy},
                     {"details", textOrNull(finding.details)},
                     {"excerpt", finding.excerpt.empty() ? Value() : excerpt}});
}

Finding findingFromValue(const Value& value) {
  using enum Finding::Weight;
  const Value& excerpt = value["excerpt"];
  return {named(value["weight"], {Fallback, Failure}).value_or(Note),
          value["code"].text(),
          value["message"].text(),
          value["fix"].text(),
          value["file"].text(),
          value["line"].integer(),
          value["details"].text(),
          excerpt["lines"].texts(),
          excerpt["first_line"].integer().value_or(0),
          value["fix_settings"]};
}

void addTokenTime(Value& candidate, const std::string& name, const TokenTime& time) {
  candidate.set(name + "_ms", time.ms);
  candidate.set(name + "_interval", time.interval ? Value::list({time.interval->low, time.interval->high}) : Value());
  if (time.samplesMs.empty()) return;
  candidate.set(name + "_samples_ms", time.samplesMs);
  candidate.set("baseline_" + name + "_samples_ms", time.baselineSamplesMs);
}

TokenTime tokenTimeFromValue(const Value& candidate, const std::string& name) {
  const auto ends = numbers(candidate[name + "_interval"]);
  return {numbers(candidate[name + "_samples_ms"]), numbers(candidate["baseline_" + name + "_samples_ms"]),
          candidate[name + "_ms"].number(),
          ends.size() == 2 ? std::optional(Interval{ends[0], ends[1]}) : std::nullopt};
}

Value candidateToValue(const CandidateResult& candidate) {
  Value::List findings;
  for (const Finding& finding : candidate.findings) findings.push_back(findingToValue(finding));
  const TracedKernels& ran = candidate.ran;
  const auto& interval = candidate.speedupInterval;
  const auto& cacheHit = candidate.compileCacheHit;
  Value value = Value::map({{"name", candidate.name},
                            {"status", nameOf(candidate.status)},
                            {"verdict", candidate.verdict ? Value(nameOf(*candidate.verdict)) : Value()},
                            {"median_ms", candidate.medianMs},
                            {"mean_ms", candidate.meanMs},
                            {"parts_ms", candidate.partsMs()},
                            {"model_shares", candidate.modelShares},
                            {"steps_seen", candidate.stepsSeen},
                            {"speedup", candidate.speedup},
                            {"speedup_interval", interval ? Value::list({interval->low, interval->high}) : Value()},
                            {"ties_winner", candidate.tiesWinner},
                            {"confirmation", ratioToValue(candidate.confirmation)},
                            {"pareto", candidate.onParetoFront},
                            {"p95_ms", candidate.p95Ms},
                            {"latency_ms", candidate.latencyMs},
                            {"throughput", candidate.throughput},
                            {"tokens_per_s", candidate.tokensPerSecond},
                            {"flop_utilisation", candidate.flopUtilisation},
                            {"ran", Value::map({{"attention", ran.attention},
                                                {"matmul_dtypes", ran.matmulDtypes},
                                                {"matmul_shares", ran.matmulShares},
                                                {"cuda_graph_launches", ran.graphLaunches},
                                                {"cuda_graph_share", ran.graphShare}})},
                            {"applied", candidate.applied.toValue()},
                            {"compile_s", candidate.compileSeconds},
                            {"compile_cache", cacheHit ? Value(*cacheHit ? "warm" : "cold") : Value()},
                            {"steps_to_repay", candidate.stepsToRepay},
                            {"peak_memory_bytes", candidate.peakMemoryBytes},
                            {"held_memory_bytes", candidate.heldMemoryBytes},
                            {"planned_memory_bytes", candidate.plannedMemoryBytes},
                            {"graphs", candidate.graphs},
                            {"output_error", candidate.outputError},
                            {"output_tolerance", candidate.outputTolerance},
                            {"gradient_error", candidate.gradientError},
                            {"gradient_tolerance", candidate.gradientTolerance},
                            {"diverges_at", textOrNull(candidate.divergesAt)},
                            {"device_health", candidate.health.toValue()},
                            {"disturbed", candidate.wasDisturbed()},
                            {"tracer", textOrNull(candidate.tracer)},
                            {"trace_overhead", candidate.traceOverhead},
                            {"trace", textOrNull(candidate.trace)},
                            {"log", textOrNull(candidate.log)},
                            {"findings", findings},
                            {"settings", candidate.settings.toValue()},
                            {"schedule", textOrNull(candidate.schedule)},
                            {"mean_samples_ms", candidate.meanSamplesMs},
                            {"baseline_mean_samples_ms", candidate.baselineMeanSamplesMs},
                            {"samples_ms", candidate.samplesMs},
                            {"baseline_samples_ms", candidate.baselineSamplesMs}});
  addTokenTime(value, "first_token", candidate.firstToken);
  addTokenTime(value, "token", candidate.token);
  return value;
}

CandidateResult candidateFromValue(const Value& value) {
  using enum Status;
  using enum Verdict;
  CandidateResult candidate;
  candidate.name = value["name"].text();
  candidate.settings = readCanonicalSettings(value["settings"]);
  candidate.status =
      named(value["status"], {Ok, Invalid, Unavailable, Wrong, Error, Crash, Timeout}).value_or(Cancelled);
  for (const Value& finding : value["findings"].items()) candidate.findings.push_back(findingFromValue(finding));
  candidate.samplesMs = numbers(value["samples_ms"]);
  candidate.baselineSamplesMs = numbers(value["baseline_samples_ms"]);
  candidate.meanSamplesMs = numbers(value["mean_samples_ms"]);
  candidate.baselineMeanSamplesMs = numbers(value["baseline_mean_samples_ms"]);
  candidate.meanMs = value["mean_ms"].number();
  for (const auto& [name, ms] : value["parts_ms"].entries()) {
    if (candidate.meanMs > 0) candidate.partShares.set(name, ms.number().value_or(0) / candidate.meanMs.value_or(1));
  }
  candidate.modelShares = value["model_shares"];
  candidate.firstToken = tokenTimeFromValue(value, "first_token");
  candidate.token = tokenTimeFromValue(value, "token");
  candidate.stepsSeen = value["steps_seen"].integer();
  candidate.schedule = value["schedule"].text();
  candidate.verdict = named(value["verdict"], {Baseline, Faster, Slower, Tie});
  candidate.medianMs = value["median_ms"].number();
  candidate.speedup = value["speedup"].number();
  if (const auto ends = numbers(value["speedup_interval"]); ends.size() == 2)
    candidate.speedupInterval = {ends[0], ends[1]};
  candidate.tiesWinner = value["ties_winner"].isTrue();
  candidate.stepsToRepay = value["steps_to_repay"].integer();
  candidate.confirmation = ratioFromValue(value["confirmation"]);
  candidate.onParetoFront = value["pareto"].isTrue();
  candidate.p95Ms = value["p95_ms"].number();
  candidate.latencyMs = value["latency_ms"].number();
  candidate.throughput = value["throughput"].number();
  candidate.tokensPerSecond = value["tokens_per_s"].number();
  candidate.flopUtilisation = value["flop_utilisation"].number();
  const Value& ran = value["ran"];
  candidate.ran = {wordsIfList(ran["attention"]), wordsIfList(ran["matmul_dtypes"]),
                   ran["cuda_graph_launches"].integer(), ran["cuda_graph_share"].number(), ran["matmul_shares"]};
  candidate.applied = Applied(value["applied"]);
  candidate.divergesAt = value["diverges_at"].text();
  candidate.compileSeconds = value["compile_s"].number();
  if (value["compile_cache"].isText()) candidate.compileCacheHit = value["compile_cache"].text() == "warm";
  candidate.graphs = value["graphs"].integer();
  candidate.peakMemoryBytes = value["peak_memory_bytes"].integer();
  candidate.heldMemoryBytes = value["held_memory_bytes"].integer();
  candidate.plannedMemoryBytes = value["planned_memory_bytes"].integer();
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

/// The script's facts, with the baseline's step.
Value scriptToValue(const RunResult& result) {
  Value script = result.script;
  const CandidateResult* baseline = result.find(result.baseline);
  if (script.isNull() || baseline == nullptr) return script;
  script.set("step_ms", baseline->stepMs());
  script.set("parts_ms", baseline->partsMs());
  return script;
}

}  // namespace

Value toValue(const RunResult& result) {
  Value value = Value::map({{"format", kResultFormat},
                            {"version", kResultVersion},
                            {"tunebench_version", version()},
                            {"complete", result.state == RunResult::State::Complete},
                            {"started_at", result.startedAt},
                            {"model", result.model},
                            {"model_digest", textOrNull(result.modelDigest)},
                            {"fingerprint", textOrNull(result.fingerprint)},
                            {"sources", result.sources},
                            {"made_in", textOrNull(result.madeIn)},
                            {"objective", result.objective.toValue()}});
  // Defaults are written too: they may change, and a result says what was in force.
  for (const Field& field : studyFields()) value.setPath(field.path(), result.conditions.valueAt(field.key));
  if (result.isCommand()) {
    const Command command = Command::parse(result.model, "/");
    value.set("command", command.words);
    value.set("directory", command.folder.string());
  }
  value.set("script", scriptToValue(result));
  value.set("unmodelled", toValue(unmodelledIn(result.conditions)));
  value.set("inputs", result.inputs);
  value.set("tokens_counted", result.conditions.generating() ? "generated"
                              : result.conditions.training() ? "trained"
                                                             : "forward_only");
  value.set("environment", result.environment.toValue());
  value.set("baseline", result.baseline);
  value.set("winner", result.winner);
  value.set("open_question", textOrNull(result.openQuestion));
  value.set("noise_floor", ratioToValue(result.noiseFloor));
  value.set("flops_per_step", result.flopsPerStep);
  value.set("search", result.search ? result.search->toValue() : Value());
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
  if (const Words words = value["command"].texts(); !words.empty())
    result.model = Command{words, value["directory"].text()}.textWithFolder();
  if (result.isCommand()) Command::parse(result.model, "/");  // a damaged one is reported now, and not when it is shown
  result.script = value["script"];
  result.modelDigest = value["model_digest"].text();
  result.fingerprint = value["fingerprint"].text();
  result.sources = value["sources"];
  result.madeIn = value["made_in"].text();
  result.openQuestion = value["open_question"].text();
  result.objective = Objective::fromValue(value["objective"]);
  result.noiseFloor = ratioFromValue(value["noise_floor"]);
  result.flopsPerStep = value["flops_per_step"].number();
  if (value["search"].isMap()) result.search = SearchRecord::fromValue(value["search"]);
  for (const Field& field : studyFields()) {
    if (const Value* stored = value.findPath(field.path())) result.conditions.setAt(field.key, *stored);
  }
  result.inputs = value["inputs"];
  result.environment = Record(value["environment"]);
  result.baseline = value["baseline"].text();
  for (const Value& candidate : value["candidates"].items()) result.candidates.push_back(candidateFromValue(candidate));
  if (value["winner"].isText() && result.find(value["winner"].text()) != nullptr)
    result.winner = value["winner"].text();
  return result;
}

}  // namespace tb
