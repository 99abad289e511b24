#include "profiling/host/protocol/replies.h"

#include <set>

#include "core/trace/analysis/names.h"
#include "profiling/host/protocol/wire.h"

namespace tb {
namespace {

/// The cap on a reported size, so that no sum of footprints can overflow.
constexpr std::int64_t kMaxBytes = std::int64_t{1} << 50;

Note readNote(const Value& value) {
  return {get(value, wire::Note::message), get(value, wire::Note::file), get(value, wire::Note::line),
          get(value, wire::Note::source), get(value, wire::Note::details)};
}

std::optional<Words> wordsIfList(const Value& value) {
  return value.isList() ? std::optional(value.texts()) : std::nullopt;
}

std::optional<Words> readAttentionKernels(const Value& value) {
  if (!value[wire::TraceFacts::operators].isList()) return std::nullopt;
  std::set<std::string> ran;
  for (const std::string& name : get(value, wire::TraceFacts::operators)) ran.emplace(attentionBackendOf(name));
  for (const auto& kernel : get(value, wire::TraceFacts::kernel_us).entries())
    ran.emplace(attentionBackendOf(kernel.first));
  ran.erase("");
  return Words(ran.begin(), ran.end());
}

std::vector<double> readNumbers(const Value& list) {
  std::vector<double> numbers;
  for (const Value& item : list.items()) numbers.push_back(item.number().value_or(0));
  return numbers;
}

std::vector<Note> readNotes(const Value& list) {
  std::vector<Note> notes;
  for (const Value& item : list.items()) notes.push_back(readNote(item));
  return notes;
}

}  // namespace

CompileFacts readCompileFacts(const Value& value) {
  const Value& limit = value[wire::CompileFacts::recompile_limit];
  return {.graphs = get(value, wire::CompileFacts::graphs),
          .graphBreaks = readNotes(value[wire::CompileFacts::graph_breaks]),
          .recompileLimit = limit.isMap() ? std::optional(readNote(limit)) : std::nullopt,
          .cudaGraphSkips = get(value, wire::CompileFacts::cudagraph_skips),
          .cacheHits = get(value, wire::CompileFacts::cache_hits),
          .warnings = readNotes(value[wire::CompileFacts::warnings]),
          .diverged = get(value, wire::CompileFacts::diverged),
          .keepsCompiling = get(value, wire::CompileFacts::keeps_compiling),
          .partShares = value[wire::CompileFacts::part_shares],
          .modelShares = value[wire::CompileFacts::model_shares]};
}

Footprint readFootprint(const Value& value) {
  const auto bytes = [&](auto key) { return std::clamp<std::int64_t>(get(value, key).value_or(0), 0, kMaxBytes); };
  return {bytes(wire::Footprint::held_bytes), bytes(wire::Footprint::host_bytes),
          value[wire::Footprint::parked_bytes].isInteger() ? std::optional(bytes(wire::Footprint::parked_bytes))
                                                           : std::nullopt,
          bytes(wire::Footprint::parked_host_bytes)};
}

Sizing readSizing(const Value& value) {
  return {{get(value, wire::Sizing::device_room_bytes), get(value, wire::Sizing::host_room_bytes),
           get(value, wire::Sizing::disk_room_bytes), get(value, wire::Sizing::exclusive),
           std::max<std::int64_t>(1, get(value, wire::Sizing::jobs).value_or(1))},
          readFootprint(value),
          get(value, wire::Sizing::weight_bytes).value_or(0),
          get(value, wire::Sizing::load_s).value_or(0),
          get(value, wire::Sizing::pass_s).value_or(0),
          get(value, wire::Sizing::fingerprint),
          value[wire::Sizing::sources]};
}

Preparation readPreparation(const Value& value) {
  return {.model = ModelInfo::fromValue(value[wire::Preparation::model]),
          .passSeconds = get(value, wire::Preparation::pass_s).value_or(0),
          .runsAhead = get(value, wire::Preparation::runs_ahead),
          .compileSeconds = get(value, wire::Preparation::compile_s),
          .peakMemoryBytes = get(value, wire::Preparation::peak_memory_bytes),
          .footprint = readFootprint(value),
          .wasShortOfMemory = get(value, wire::Preparation::allocation_retries) > 0,
          .evidence = readCompileFacts(value[wire::Preparation::evidence]),
          .applied = Applied(value[wire::Preparation::applied])};
}

OutputCheck readOutputCheck(const Value& value) {
  OutputCheck check{{},
                    get(value, wire::OutputCheck::mutated),
                    get(value, wire::OutputCheck::uses_randomness),
                    get(value, wire::OutputCheck::other_parts),
                    get(value, wire::OutputCheck::uses_tf32),
                    get(value, wire::OutputCheck::unreachable),
                    get(value, wire::OutputCheck::obstacle),
                    get(value, wire::OutputCheck::other_batches)};
  for (const Value& output : value[wire::OutputCheck::outputs].items()) {
    check.outputs.push_back({.path = get(output, wire::Distance::path),
                             .sameShape = get(output, wire::Distance::same_shape),
                             .floating = get(output, wire::Distance::floating),
                             .error = get(output, wire::Distance::error).value_or(1),
                             .finiteAlike = output[wire::Distance::finite_alike] != Value(false),
                             .hasNan = get(output, wire::Distance::has_nan),
                             .gradient = get(output, wire::Distance::gradient),
                             .newInputs = get(output, wire::Distance::new_inputs),
                             .ofModule = get(output, wire::Distance::of_module),
                             .gain = get(output, wire::Distance::gain).value_or(0)});
  }
  return check;
}

TraceFacts readTraceFacts(const Value& value) {
  std::map<std::string, double> kernelUs;
  for (const auto& [name, total] : value[wire::TraceFacts::kernel_us].entries())
    kernelUs[name] = total.number().value_or(0);
  return {get(value, wire::TraceFacts::peak_memory_bytes),
          readAttentionKernels(value),
          get(value, wire::TraceFacts::graph_launches),
          get(value, wire::TraceFacts::kernels),
          get(value, wire::TraceFacts::tracer),
          readNumbers(value[wire::TraceFacts::steps_ms]),
          get(value, wire::TraceFacts::notices),
          wordsIfList(value[wire::TraceFacts::matmul_dtypes]),
          get(value, wire::TraceFacts::graph_share),
          std::move(kernelUs)};
}

std::vector<double> readSteps(const Value& value, std::string_view series) {
  return readNumbers(value[wire::Times::series_ms][series]);
}

std::vector<Hazard> readHazards(const Value& value) {
  std::vector<Hazard> hazards;
  for (const Value& item : value[wire::Survey::hazards].items())
    hazards.push_back({get(item, wire::Hazard::kind), readNote(item)});
  return hazards;
}

TrialFailure readFailure(const Value& value, const std::string& phase) {
  TrialFailure failure;
  failure.kind = get(value, wire::Failure::kind);
  failure.phase = phase;
  failure.note = readNote(value);
  failure.evidence = readCompileFacts(value[wire::Failure::evidence]);
  failure.held = value[wire::Failure::held];
  failure.rank = get(value, wire::Failure::rank);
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
