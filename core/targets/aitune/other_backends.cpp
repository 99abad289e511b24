#include "core/targets/aitune/other_backends.h"

#include <fmt/core.h>

#include "core/backends/backend.h"
#include "core/document/python_literal.h"
#include "core/targets/compile_call.h"

namespace tb::aitune {
namespace {

const Words kSharedSchemes{"int8wo", "int8dq", "fp8wo", "fp8dq"};
constexpr const char* kTorchAoMode = "max-autotune";  // this backend's default mode

Path at(const char* field) {
  return {"config", field};
}

bool readOnnxRuntime(const Value& config, JobReading& reading) {
  reading.adopt("runtime", "onnxruntime");
  reading.adopt(keys::onnxruntime::provider, config["execution_provider"], at("execution_provider"));
  const bool traces = config.find("use_dynamo") != nullptr && !isTruthy(config["use_dynamo"]);
  if (traces || !config["opset_version"].isNull()) {
    const char* field = traces ? "use_dynamo" : "opset_version";
    reading.warn("not_supported", at(field), fmt::format("tunebench measures with the default {}.", field));
  }
  return true;
}

bool readTorchAo(const Value& config, JobReading& reading) {
  if (!contains(kSharedSchemes, config["quantization"].text()) || !config["filter_fn"].isNull()) return false;
  CompileCall call = CompileCall::from(config, {"config"});
  if (config.find("mode") == nullptr) call.mode = kTorchAoMode;
  call.adoptInto(reading);
  reading.adopt(keys::precision::quantization, config["quantization"], at("quantization"));
  return true;
}

bool readTensorRt(const Value& config, JobReading& reading) {
  CompileCall::from(config, {"config"}).adoptInto(reading);
  reading.adopt(keys::compile::backend, "tensorrt", {"type"});
  reading.adopt(keys::compile::options, config["compile_config"], at("compile_config"));
  return true;
}

void planOnnxRuntime(ExportPlan& plan) {
  const Value& provider = plan.settings[keys::onnxruntime::provider];
  plan.setUnless({}, at("execution_provider"), provider.text() == "cpu" ? Value() : provider);
  for (const char* field : {"use_dynamo", "opset_version"}) {
    const Value& given = plan.job.root["config"][field];
    if (!given.isNull() && !given.isTrue()) plan.remove(at(field));  // it would export another graph
  }
  if (provider.isNull()) {
    plan.translated("runtime", fmt::format("As {}, on the cuda provider: AITune has none for a CPU.", kOnnxRuntime));
  }
  plan.written("runtime", kOnnxRuntime);
  if (provider.text() == "cpu") plan.unsupported(keys::onnxruntime::provider, "AITune has only cuda and tensorrt.");
  plan.written(keys::onnxruntime::provider, "execution_provider");
}

void planTorchAo(ExportPlan& plan) {
  plan.set(at("quantization"), plan.settings[keys::precision::quantization]);
  plan.setUnless(kTorchAoMode, at("mode"), plan.settings[keys::compile::mode]);
  for (const char* field : {"quantization_config", "filter_fn"}) plan.setUnless({}, at(field), {});
  plan.written(keys::precision::quantization, "quantization");
  plan.written(keys::compile::mode, "mode");
  plan.unsupported(keys::compile::options, "AITune's torchao backend takes only a mode.");
}

void planTensorRt(ExportPlan& plan) {
  const Value& options = plan.settings[keys::compile::options];
  options.entries().empty() ? plan.remove(at("compile_config")) : plan.setMapping(at("compile_config"), options);
  plan.translated(keys::compile::backend, fmt::format("As {}.", kTensorRtJit));  // by either of its names
  plan.written(keys::compile::options, "compile_config");
  plan.unsupported(keys::compile::mode, "Torch-TensorRT has no modes.");
}

}  // namespace

bool readOtherBackend(const std::string& type, const Value& config, JobReading& reading) {
  if (type == kOnnxRuntime) return readOnnxRuntime(config, reading);
  if (type == kTorchAo) return readTorchAo(config, reading);
  return type == kTensorRtJit && readTensorRt(config, reading);
}

std::string otherBackendFor(const Settings& settings) {
  if (runsOnOnnxRuntime(settings)) return kOnnxRuntime;
  if (compilesWithTensorRt(settings)) return kTensorRtJit;
  const bool inductor = settings.compiles() && !settings.isChanged(keys::compile::backend);
  return inductor && contains(kSharedSchemes, settings.get(keys::precision::quantization)) ? kTorchAo : "";
}

void planOtherBackend(ExportPlan& plan, const std::string& type) {
  if (type == kOnnxRuntime) planOnnxRuntime(plan);
  if (type == kTensorRtJit) planTensorRt(plan);
  if (type == kTorchAo) return planTorchAo(plan);
  plan.unsupported(keys::precision::quantization,
                   fmt::format("AITune quantizes only to {}, and then always compiles with Inductor.",
                               listed(kSharedSchemes, "or")));
}

}  // namespace tb::aitune
