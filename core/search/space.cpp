#include "core/search/space.h"

#include "core/settings/backends.h"

namespace tb {
namespace {

Axis precision(bool onGpu, bool training) {
  std::vector<Move> moves{{"", {}}, {"bf16", {{"precision.autocast", "bfloat16"}}}};
  // In training, weights of half the width lose small updates, which no check of one step can see.
  if (!training) moves.push_back({"bf16-weights", {{"precision.weights", "bfloat16"}}});
  if (onGpu) {
    moves.push_back({"tf32", {{"precision.tf32", true}}});
    moves.push_back({"fp16", {{"precision.autocast", "float16"}, {"precision.grad_scaler", training}}});
  }
  return {"precision", moves, 1.3};
}

Axis attention(bool onGpu) {
  std::vector<Move> moves{{"", {}}};
  for (const std::string& backend : onGpu ? Words{"cudnn", "flash", "efficient", "math"} : Words{"math"}) {
    moves.push_back({backend, {{"attention.backends", Words{backend}}}});
  }
  return {"attention", moves, 1.1};
}

/// Of a transformers model. The others are sdpa's kernels, and eager, which is seldom faster.
Axis attentionCode(const Capabilities& capabilities) {
  const Value::Map anyKernel{{"attention.backends", Value::list()}};
  std::vector<Move> moves{{"", {}}};
  if (capabilities.has("flash_attn"))
    moves.push_back({"flash-attn", {{"attention.implementation", "flash_attention_2"}}, "", anyKernel, "transformers"});
  moves.push_back({"flex", {{"attention.implementation", "flex_attention"}}, "", anyKernel, "transformers"});
  return {"attention code", moves, 1.05};
}

Axis memoryFormat() {
  return {
      "memory format",
      {{"", {}}, {.label = "channels-last", .settings = {{"memory_format", "channels_last"}}, .needs = "convolutions"}},
      1.1};
}

/// cuDNN then times its algorithms for each shape of convolution.
Axis convolutionSearch() {
  const Value flags = Value::map({{"torch.backends.cudnn.benchmark", true}});
  return {"convolutions",
          {{"", {}}, {.label = "cudnn-benchmark", .settings = {{"torch_config", flags}}, .needs = "convolutions"}},
          1.05};
}

Axis optimizer(bool onGpu) {
  std::vector<Move> moves{{"", {}}, {"fused-adamw", {{"training.optimizer", "fused"}}}};
  if (onGpu) moves.push_back({"compiled-adamw", {{"training.optimizer", "compiled"}}});
  return {"optimizer", moves, 1.05};
}

Axis checkpointing() {
  return {"checkpointing",
          {{"", {}},
           {.label = "checkpointed", .settings = {{"training.activation_checkpointing", true}}, .needs = "layers"}},
          1.5};
}

Axis quantization(const Study& study) {
  std::vector<Move> moves{{"", {}}};
  for (const Quantization& scheme : quantizations()) {
    const auto asks = [&](const Candidate& candidate) { return quantizationOf(candidate.settings) == &scheme; };
    if (std::ranges::none_of(study.candidates, asks)) continue;
    Value::Map alongside{{"runtime", "python"}, {"compile.enabled", true}};
    if (scheme.name == "int4wo") alongside.emplace_back("precision.weights", "bfloat16");
    moves.push_back({std::string(scheme.name), {{"precision.quantization", scheme.name}}, "", alongside});
  }
  return {"quantization", moves, 1.1};
}

/// Those that are installed.
std::vector<Move> otherRuntimes(const Capabilities& capabilities, bool onGpu) {
  const std::pair<std::string, Value> onnx{"runtime", "onnxruntime"};
  Value::Map plain{{"attention.backends", Value::list()}, {"memory_format", {}}, {"precision.quantization", "none"}};
  if (!onGpu)
    plain.insert(plain.end(), {{"precision.autocast", {}}, {"precision.weights", {}}});  // it has float32 alone
  std::vector<Move> moves;
  if (contains(capabilities.onnxProviders, onGpu ? "cuda" : "cpu")) moves.push_back({"onnx", {onnx}, "", plain});
  if (!onGpu) return moves;
  if (contains(capabilities.onnxProviders, "tensorrt"))
    moves.push_back({"onnx-tensorrt", {onnx, {"onnxruntime.provider", "tensorrt"}}, "onnx", plain});
  if (capabilities.has("torch_tensorrt"))
    moves.push_back({"tensorrt", {{"compile.enabled", true}, {"compile.backend", "tensorrt"}}});
  return moves;
}

Axis execution(const Capabilities& capabilities, bool onGpu, bool training) {
  const std::pair<std::string, Value> compiled{"compile.enabled", true};
  const std::pair<std::string, Value> wholeGraph{"cuda_graph.impl", "full_iteration"};
  const std::pair<std::string, Value> anyAttention{"attention.backends", Value::list()};  // libtorch chooses its own
  std::vector<Move> moves{{"", {}}};
  if (onGpu) moves.push_back({"graph", {wholeGraph}});
  moves.push_back({"compiled", {compiled}});
  if (onGpu) {
    moves.push_back({"reduce-overhead", {compiled, {"compile.mode", "reduce-overhead"}}, "compiled"});
    moves.push_back({"compiled-graph", {compiled, wholeGraph}, "compiled"});
    moves.push_back({"layer-graphs", {{"cuda_graph.impl", "local"}}});
  }
  if (!training) {
    moves.push_back({"torchscript", {{"runtime", "torchscript"}, anyAttention}});
    moves.push_back({"aoti", {{"runtime", "aoti"}, anyAttention}});
    if (onGpu) moves.push_back({"aoti-graph", {{"runtime", "aoti"}, wholeGraph, anyAttention}, "aoti"});
    for (Move& move : otherRuntimes(capabilities, onGpu)) moves.push_back(std::move(move));
  }
  moves.push_back({"compiled-layers", {compiled, {"compile.scope", "layer"}}});
  moves.push_back(
      {"autotuned", {compiled, {"compile.mode", onGpu ? "max-autotune" : "max-autotune-no-cudagraphs"}}, "compiled"});
  return {"execution", moves, 1.05};
}

/// A move owns only its own entries of a mapping, such as torch_config. Of any other setting it gives `otherwise`.
Value withEntries(Value mapping, const Value& entries, bool present, const Value& otherwise) {
  if (!entries.isMap()) return otherwise;
  for (const auto& [name, value] : entries.entries()) {
    if (present) mapping.set(name, value);
    if (!present) mapping.erasePath({name});
  }
  return mapping.entries().empty() ? otherwise : mapping;
}

}  // namespace

Settings Axis::apply(Settings settings, const Move& move) const {
  const Settings defaults;
  for (const Move& other : moves) {
    for (const auto& entry : other.settings) {
      const bool ownKey = name == "attention" || entry.first != "attention.backends";
      if (ownKey)
        settings.set(entry.first, withEntries(settings[entry.first], entry.second, false, defaults[entry.first]));
    }
  }
  for (const auto& [key, value] : move.settings) settings.set(key, withEntries(settings[key], value, true, value));
  for (const auto& [key, value] : move.alongside) settings.set(key, value);
  if (!runsOnOnnxRuntime(settings)) settings.set("onnxruntime.provider", {});
  if (settings.compiles()) return settings;
  for (const Field* field : settings.changedFields()) {
    if (field->section() == "compile") settings.set(field->key, defaults[field->key]);
  }
  return settings;
}

std::vector<Axis> searchSpace(const Study& study, const Objective& objective, const Capabilities& capabilities,
                              bool onGpu) {
  const bool training = study.conditions.training();
  std::vector<Axis> space{precision(onGpu, training), attention(onGpu)};
  if (onGpu) space.push_back(attentionCode(capabilities));
  space.push_back(memoryFormat());
  if (onGpu) space.push_back(convolutionSearch());
  if (training) space.push_back(optimizer(onGpu));
  // It never saves time.
  if (training && (objective.goal == Goal::Memory || objective.mostMemoryBytes)) space.push_back(checkpointing());
  space.push_back(execution(capabilities, onGpu, training));
  if (!training) space.push_back(quantization(study));
  return space;
}

std::string labelOf(const Settings& settings, const std::vector<Axis>& space) {
  Words labels;
  for (const Axis& axis : space) {
    const Move* fullest = &axis.moves.front();
    for (const Move& move : axis.moves) {
      const auto holds = [&](const auto& entry) {
        return settings[entry.first] == withEntries(settings[entry.first], entry.second, true, entry.second);
      };
      if (move.settings.size() > fullest->settings.size() &&
          std::all_of(move.settings.begin(), move.settings.end(), holds))
        fullest = &move;
    }
    if (!fullest->label.empty()) labels.insert(labels.begin(), fullest->label);
  }
  return labels.empty() ? "eager" : join(labels, "-");
}

}  // namespace tb
