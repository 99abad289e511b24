// Rules for the backends that come in other packages, and for the settings of a training step.

#include <fmt/core.h>

#include "core/settings/backends.h"
#include "core/settings/graph_capture.h"
#include "core/settings/known_gpus.h"
#include "core/settings/rule_report.h"

namespace tb {
namespace {

using enum Severity;

Fix byDefault(std::string_view key) {
  return RuleReport::removing("Use the default", key);
}

void checkMachine(RuleReport& report) {
  for (const Obstacle& one : obstaclesTo(report.settings, report.context.capabilities, report.context.onGpu)) {
    report.add(Warning, one.code, {one.key}, one.code == "needs_gpu" ? one.message : one.message + " " + one.remedy,
               byDefault(one.key));
  }
}

void checkOnnxRuntime(RuleReport& report) {
  const Settings& settings = report.settings;
  if (!runsOnOnnxRuntime(settings)) {
    if (!settings.isChanged("onnxruntime.provider")) return;
    report.add(Warning, "onnxruntime_disabled", {"onnxruntime.provider", "runtime"},
               "onnxruntime.provider has no effect unless the runtime is onnxruntime.",
               byDefault("onnxruntime.provider"));
    return;
  }
  const auto refuse = [&](const char* key, const char* reason) {
    if (settings.isChanged(key)) report.add(Error, "not_for_runtime", {key, "runtime"}, reason, byDefault(key));
  };
  refuse("attention.backends", "ONNX Runtime has attention kernels of its own.");
  refuse("memory_format", "ONNX Runtime chooses its own memory formats.");
  refuse("cuda_graph.impl", "ONNX Runtime launches on a stream of its own, which cuda_graph cannot capture.");
  if (settings["onnxruntime.provider"].text() == "tensorrt" && settings["precision.tf32"] == Value(false))
    refuse("precision.tf32", "ONNX Runtime's TensorRT provider has no switch for TF32.");
}

void checkQuantization(RuleReport& report) {
  const std::string key = "precision.quantization";
  const Quantization* scheme = quantizationOf(report.settings);
  if (scheme == nullptr) return;
  const Fix without = RuleReport::removing("Do without quantization", key);
  const std::string& runtime = report.settings["runtime"].text();
  if (report.context.training == true) {
    report.add(Error, "quantization_in_training", {key}, "Quantized weights cannot be trained.", without);
  } else if (runtime == "torchscript" || runtime == "onnxruntime") {
    report.add(Error, "not_for_runtime", {key, "runtime"},
               fmt::format("torchao's tensors cannot be exported to {}.", runtime), without);
  }
  if (const auto& gpu = report.context.gpu; gpu && gpu->capability < scheme->capability) {
    report.add(Error, "needs_newer_gpu", {key},
               fmt::format("{} takes compute capability {}.{}, and this is {}.", scheme->name, scheme->capability / 10,
                           scheme->capability % 10, describe(*gpu)),
               RuleReport::setting("Use int8wo", key, "int8wo"));
  }
  const Value& weights = report.settings["precision.weights"];
  const std::string& dtype = weights.isNull() ? report.context.model.dtype : weights.text();
  if (scheme->name == "int4wo" && !dtype.empty() && dtype != "bfloat16") {
    report.add(Error, "quantization_needs_bfloat16", {key, "precision.weights"},
               fmt::format("int4wo starts from bfloat16 weights, not {}.", dtype),
               RuleReport::setting("Use bfloat16 weights", "precision.weights", "bfloat16"));
  }
}

void checkFlexAttention(RuleReport& report) {
  const std::string key = "attention.implementation";
  if (report.settings[key].text() != "flex_attention" || report.context.training != true) return;
  const bool drops =
      std::ranges::any_of(report.context.model.attention, [](const AttentionCall& call) { return call.dropout > 0; });
  if (!drops && report.context.onGpu != false) return;
  report.add(Warning, "no_attention_kernel", {key},
             drops ? "flex_attention takes no dropout, and the model has some, so training fails."
                   : "flex_attention has no backward pass on a CPU, so training fails.",
             RuleReport::setting("Use sdpa", key, "sdpa"));
}

void checkCheckpointing(RuleReport& report) {
  const std::string key = "training.activation_checkpointing";
  if (!report.settings[key].isTrue() || !GraphCapture::of(report.settings).perLayer()) return;
  report.add(Error, "checkpointing_with_layer_graphs", {key, "cuda_graph.impl"},
             "A layer's CUDA graph keeps its activations, so they cannot be recomputed.",
             RuleReport::removing("Do without CUDA graphs", "cuda_graph"));
}

void checkTask(RuleReport& report) {
  if (report.context.training == true && compilesWithTensorRt(report.settings)) {
    report.add(Error, "backend_in_training", {"compile.backend"},
               "Torch-TensorRT is for inference, and the task is training.",
               RuleReport::removing("Use inductor", "compile.backend"));
  }
  if (report.context.training != false) return;
  for (const Field* field : report.settings.changedFields()) {
    if (field->section() != "training") continue;
    report.add(Warning, "only_in_training", {field->key}, field->key + " has no effect in inference.",
               byDefault(field->key));
  }
}

}  // namespace

void checkBackends(RuleReport& report) {
  if (report.context.exportedModel) return;  // which takes none of these settings
  for (const auto check :
       {checkOnnxRuntime, checkQuantization, checkFlexAttention, checkCheckpointing, checkTask, checkMachine})
    check(report);
}

}  // namespace tb
