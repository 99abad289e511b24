#include "core/targets/aitune/other_backends.h"

#include <fmt/core.h>

#include "core/document/python_literal.h"
#include "core/settings/backends.h"
#include "core/targets/compile_call.h"

namespace tb::aitune {
namespace {

const Words kSharedSchemes{"int8wo", "int8dq", "fp8wo", "fp8dq"};
constexpr const char* kTorchAoMode = "max-autotune";  // its default

Path at(const char* field) {
  return {"config", field};
}

bool readOnnxRuntime(const Value& config, Reading& reading) {
  reading.adopt("runtime", "onnxruntime");
  reading.adopt("onnxruntime.provider", config["execution_provider"], at("execution_provider"));
  const bool traces = config.find("use_dynamo") != nullptr && !isTruthy(config["use_dynamo"]);
  if (traces || !config["opset_version"].isNull()) {
    const char* field = traces ? "use_dynamo" : "opset_version";
    reading.warn("not_supported", at(field), fmt::format("tunebench measures with the default {}.", field));
  }
  return true;
}

bool readTorchAo(const Value& config, Reading& reading) {
  if (!contains(kSharedSchemes, config["quantization"].text()) || !config["filter_fn"].isNull()) return false;
  CompileCall call = CompileCall::from(config, {"config"});
  if (config.find("mode") == nullptr) call.mode = kTorchAoMode;
  call.adoptInto(reading);
  reading.adopt("precision.quantization", config["quantization"], at("quantization"));
  return true;
}

bool readTensorRt(const Value& config, Reading& reading) {
  CompileCall::from(config, {"config"}).adoptInto(reading);
  reading.adopt("compile.backend", "tensorrt", {"type"});
  reading.adopt("compile.options", config["compile_config"], at("compile_config"));
  return true;
}

void planOnnxRuntime(Plan& plan) {
  const Value& provider = plan.settings["onnxruntime.provider"];
  plan.setUnless({}, at("execution_provider"), provider.text() == "cpu" ? Value() : provider);
  for (const char* field : {"use_dynamo", "opset_version"}) {
    const Value& given = plan.job.root["config"][field];
    if (!given.isNull() && !given.isTrue()) plan.remove(at(field));  // it would export another graph
  }
  if (provider.isNull()) {
    plan.translated("runtime", fmt::format("As {}, on the cuda provider: AITune has none for a CPU.", kOnnxRuntime));
  }
  plan.written("runtime", kOnnxRuntime);
  if (provider.text() == "cpu") plan.unsupported("onnxruntime.provider", "AITune has only cuda and tensorrt.");
  plan.written("onnxruntime.provider", "execution_provider");
}

void planTorchAo(Plan& plan) {
  plan.set(at("quantization"), plan.settings["precision.quantization"]);
  plan.setUnless(kTorchAoMode, at("mode"), plan.settings["compile.mode"]);
  for (const char* field : {"quantization_config", "filter_fn"}) plan.setUnless({}, at(field), {});
  plan.written("precision.quantization", "quantization");
  plan.written("compile.mode", "mode");
  plan.unsupported("compile.options", "AITune's torchao backend takes only a mode.");
}

void planTensorRt(Plan& plan) {
  const Value& options = plan.settings["compile.options"];
  options.entries().empty() ? plan.remove(at("compile_config")) : plan.setMapping(at("compile_config"), options);
  plan.translated("compile.backend", fmt::format("As {}.", kTensorRtJit));  // by either of its names
  plan.written("compile.options", "compile_config");
  plan.unsupported("compile.mode", "Torch-TensorRT has no modes.");
}

}  // namespace

bool readOtherBackend(const std::string& type, const Value& config, Reading& reading) {
  if (type == kOnnxRuntime) return readOnnxRuntime(config, reading);
  if (type == kTorchAo) return readTorchAo(config, reading);
  return type == kTensorRtJit && readTensorRt(config, reading);
}

std::string otherBackendFor(const Settings& settings) {
  if (runsOnOnnxRuntime(settings)) return kOnnxRuntime;
  if (compilesWithTensorRt(settings)) return kTensorRtJit;
  const bool inductor = settings.compiles() && !settings.isChanged("compile.backend");
  return inductor && contains(kSharedSchemes, settings["precision.quantization"].text()) ? kTorchAo : "";
}

void planOtherBackend(Plan& plan, const std::string& type) {
  if (type == kOnnxRuntime) planOnnxRuntime(plan);
  if (type == kTensorRtJit) planTensorRt(plan);
  if (type == kTorchAo) return planTorchAo(plan);
  plan.unsupported("precision.quantization",
                   fmt::format("AITune quantizes only to {}, and then always compiles with Inductor.",
                               listed(kSharedSchemes, "or")));
}

}  // namespace tb::aitune
