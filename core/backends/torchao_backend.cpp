// Quantization with torchao.

#include <fmt/core.h>

#include "core/backends/backend.h"
#include "core/hardware/gpus.h"
#include "core/settings/sections/module_entries.h"

namespace tb {
namespace {

/// A torchao quantization scheme, named as in AITune if AITune has it.
struct Quantization {
  std::string_view name;
  int capability;    // the minimum compute capability; 0 if it also runs on a CPU
  double tolerance;  // the largest acceptable relative L2 error of an output
};

constexpr Quantization kSchemes[] = {
    {"int8wo", 0, 0.1}, {"int8dq", 0, 0.25}, {"fp8wo", 0, 0.25}, {"fp8dq", 89, 0.25}, {"int4wo", 80, 0.5}};

/// The scheme that the settings select; null if there is none, or this version does not know it.
const Quantization* quantizationOf(const Settings& settings) {
  const auto* found = std::ranges::find(kSchemes, settings.get(keys::precision::quantization), &Quantization::name);
  return found != std::end(kSchemes) ? found : nullptr;
}

void findTorchaoNeeds(Requirements& needs) {
  constexpr auto key = keys::precision::quantization;
  if (!needs.settings.isChanged(key)) return;
  const Quantization* scheme = quantizationOf(needs.settings);
  if (scheme == nullptr) {
    needs.found.push_back({"not_supported", key,
                           fmt::format("This version of tunebench cannot run with {}.", needs.named(key)),
                           fmt::format("Use {}.", listed(findField(settingsFields(), key)->choices, "or"))});
    return;
  }
  needs.package(key, "torchao", "torchao");
  if (scheme->capability > 0) needs.gpu(key);
}

void checkQuantization(RuleReport& report) {
  constexpr auto key = keys::precision::quantization;
  const Quantization* scheme = quantizationOf(report.settings);
  if (scheme == nullptr) return;
  const Fix without = RuleReport::removing("Do without quantization", key);
  const std::string& runtime = report.settings.get(keys::runtime);
  if (report.context.training == true) {
    report.add(Severity::Error, "quantization_in_training", {key}, "Quantized weights cannot be trained.", without);
  } else if (runtime == "torchscript" || runtime == "onnxruntime") {
    report.add(Severity::Error, "not_for_runtime", {key, "runtime"},
               fmt::format("torchao's tensors cannot be exported to {}.", runtime), without);
  }
  if (const auto& gpu = report.context.gpu; gpu && gpu->capability < scheme->capability) {
    report.add(Severity::Error, "needs_newer_gpu", {key},
               fmt::format("{} takes compute capability {}.{}, and this is {}.", scheme->name, scheme->capability / 10,
                           scheme->capability % 10, describe(*gpu)),
               RuleReport::setting("Use int8wo", key, "int8wo"));
  }
  const Value& weights = report.settings[keys::precision::weights];
  const std::string& dtype = weights.isNull() ? report.context.model.dtype : weights.text();
  if (scheme->name == "int4wo" && !dtype.empty() && dtype != "bfloat16") {
    report.add(Severity::Error, "quantization_needs_bfloat16", {key, keys::precision::weights},
               fmt::format("int4wo starts from bfloat16 weights, not {}.", dtype),
               RuleReport::setting("Use bfloat16 weights", keys::precision::weights, "bfloat16"));
  }
}

/// Quantization costs accuracy, so the search tries only the schemes that the study's own candidates use.
std::vector<Move> quantizationMoves(const MoveRequest& request) {
  std::vector<Move> moves;
  for (const Quantization& scheme : kSchemes) {
    if (std::ranges::count(request.candidates, &scheme, quantizationOf) == 0) continue;
    Value::Map alongside{{keys::runtime, "python"}, {keys::compile::enabled, true}};
    if (scheme.name == "int4wo") alongside.emplace_back(keys::precision::weights, "bfloat16");
    moves.push_back({std::string(scheme.name), {{keys::precision::quantization, scheme.name}}, "", alongside});
  }
  return moves;
}

std::string describeQuantized(const Applied& applied) {
  const std::string layers =
      countedShare(applied.get(facts::quantized_layers), applied.get(facts::linear_layers), "linear layer");
  const auto share = applied.get(facts::quantized_share);
  return share ? fmt::format("{:.0f}% of the weights ({})", *share * 100, layers) : layers;
}

void judgeQuantized(EffectReport& report) {
  if (report.applied.get(facts::quantized_layers).value_or(0) == 0) {
    report.notApplied("Quantization was requested, but no quantized layer ran.",
                      "torchao quantizes only torch.nn.Linear and a mixture's experts. Remove precision.quantization.");
    return;
  }
  report.findings.push_back({Finding::Weight::Note, "lossy",
                             fmt::format("It runs with {} quantized, and so has a wider limit for its outputs.",
                                         describeQuantized(report.applied)),
                             "Measure your task's accuracy before you ship it."});
}

}  // namespace

bool quantizes(const Settings& settings) {
  return quantizationOf(settings) != nullptr;
}

double quantizationTolerance(const Settings& a, const Settings& b) {
  double limit = 0;
  for (const Settings* side : {&a, &b}) {
    for (const Settings& settings : variantsOf(*side)) {
      if (const Quantization* scheme = quantizationOf(settings)) limit = std::max(limit, scheme->tolerance);
    }
  }
  return limit;
}

Backend torchao_backend() {
  return {.findRequirements = findTorchaoNeeds,
          .checkRules = checkQuantization,
          .axis = "quantization",
          .moves = quantizationMoves,
          .proofs = {{facts::quantized_layers, keys::precision::quantization, "Quantization", judgeQuantized,
                      describeQuantized}}};
}

}  // namespace tb
