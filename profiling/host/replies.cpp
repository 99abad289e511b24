#include "profiling/host/replies.h"

namespace tb {
namespace {

/// So that no sum of footprints can overflow.
constexpr std::int64_t kMostBytes = std::int64_t{1} << 50;

Note readNote(const Value& value) {
  return {value["message"].text(), value["file"].text(), value["line"].integer(), value["source"].text(),
          value["details"].text()};
}

std::optional<Words> wordsIfList(const Value& value) {
  return value.isList() ? std::optional(value.texts()) : std::nullopt;
}

std::vector<Note> readNotes(const Value& list) {
  std::vector<Note> notes;
  for (const Value& item : list.items()) notes.push_back(readNote(item));
  return notes;
}

}  // namespace

Evidence readEvidence(const Value& value) {
  const Value& limit = value["recompile_limit"];
  return {.graphs = value["graphs"].integer(),
          .graphBreaks = readNotes(value["graph_breaks"]),
          .recompileLimit = limit.isMap() ? std::optional(readNote(limit)) : std::nullopt,
          .cudaGraphSkips = value["cudagraph_skips"].integer(),
          .cacheHits = value["cache_hits"].integer(),
          .warnings = readNotes(value["warnings"]),
          .diverged = value["diverged"].isTrue()};
}

Footprint readFootprint(const Value& value) {
  const auto bytes = [&](const char* key) {
    return std::clamp<std::int64_t>(value[key].integer().value_or(0), 0, kMostBytes);
  };
  return {bytes("held_bytes"), bytes("host_bytes"),
          value["parked_bytes"].isInteger() ? std::optional(bytes("parked_bytes")) : std::nullopt,
          bytes("parked_host_bytes")};
}

Sizing readSizing(const Value& value) {
  return {{value["device_room_bytes"].integer(), value["host_room_bytes"].integer(), value["disk_room_bytes"].integer(),
           value["exclusive"].isTrue(), std::max<std::int64_t>(1, value["jobs"].integer().value_or(1))},
          readFootprint(value),
          value["weight_bytes"].integer().value_or(0),
          value["load_s"].number().value_or(0),
          value["pass_s"].number().value_or(0)};
}

Preparation readPreparation(const Value& value) {
  return {.model = ModelInfo::fromValue(value["model"]),
          .passSeconds = value["pass_s"].number().value_or(0),
          .runsAhead = value["runs_ahead"].isTrue(),
          .compileSeconds = value["compile_s"].number(),
          .peakMemoryBytes = value["peak_memory_bytes"].integer(),
          .footprint = readFootprint(value),
          .wasShortOfMemory = value["allocation_retries"].integer() > 0,
          .evidence = readEvidence(value["evidence"]),
          .applied = value["applied"]};
}

OutputCheck readOutputCheck(const Value& value) {
  OutputCheck check{{}, value["mutated"].texts(), value["uses_randomness"].isTrue(), value["other_parts"].isTrue()};
  for (const Value& output : value["outputs"].items()) {
    check.outputs.push_back({.path = output["path"].text(),
                             .sameShape = output["same_shape"].isTrue(),
                             .floating = output["floating"].isTrue(),
                             .error = output["error"].number().value_or(0),
                             .finiteAlike = output["finite_alike"] != Value(false),
                             .hasNan = output["has_nan"].isTrue(),
                             .gradient = output["gradient"].isTrue(),
                             .newInputs = output["new_inputs"].isTrue()});
  }
  return check;
}

TraceFacts readTraceFacts(const Value& value) {
  std::map<std::string, double> kernelUs;
  for (const auto& [name, total] : value["kernel_us"].entries()) kernelUs[name] = total.number().value_or(0);
  return {value["peak_memory_bytes"].integer(),
          wordsIfList(value["attention_kernels"]),
          value["graph_launches"].integer(),
          value["kernels"].integer(),
          value["tracer"].text(),
          readSteps(value),
          value["notices"].texts(),
          wordsIfList(value["matmul_dtypes"]),
          value["graph_share"].number(),
          std::move(kernelUs)};
}

std::vector<double> readSteps(const Value& value) {
  std::vector<double> stepsMs;
  for (const Value& step : value["steps_ms"].items()) stepsMs.push_back(step.number().value_or(0));
  return stepsMs;
}

std::vector<Hazard> readHazards(const Value& value) {
  std::vector<Hazard> hazards;
  for (const Value& item : value["hazards"].items()) hazards.push_back({item["kind"].text(), readNote(item)});
  return hazards;
}

TrialFailure readFailure(const Value& value, const std::string& phase) {
  TrialFailure failure;
  failure.kind = value["kind"].text();
  failure.phase = phase;
  failure.note = readNote(value);
  failure.evidence = readEvidence(value["evidence"]);
  failure.rank = value["rank"].integer();
  return failure;
}

std::string decodeBase64(std::string_view text) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string bytes;
  std::size_t bits = 0;
  unsigned held = 0;
  for (const char c : text.substr(0, text.find('='))) {
    bits = bits << 6U | (kDigits.find(c) & 0x3FU);
    held += 6;
    if (held < 8) continue;
    held -= 8;
    bytes += static_cast<char>(bits >> held & 0xFFU);
  }
  return bytes;
}

}  // namespace tb
