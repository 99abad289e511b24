#include "core/hardware/capabilities.h"

#include "core/document/json.h"

namespace tb {
namespace {

constexpr std::string_view kBuiltInProbe =
#include "builtin_capabilities.inc"
    ;

}  // namespace

Capabilities Capabilities::fromProbe(const Value& probe) {
  Capabilities result;
  result.probed = true;
  result.pythonVersion = probe["python_version"].text();
  result.torchVersion = probe["torch_version"].text();
  result.gpuProblem = probe["gpu_problem"].text();
  result.cudaVersion = probe["cuda_version"].text();
  result.transformersVersion = probe["transformers_version"].text();
  result.compiler = probe["compiler"].text();
  result.hasPythonHeaders = probe["has_python_headers"].isTrue();
  result.cpuName = probe["cpu_name"].text();
  result.threads = probe["threads"].integer().value_or(0);
  for (const Value& gpu : probe["gpus"].items()) {
    result.gpus.push_back({gpu["name"].text(), static_cast<int>(gpu["capability"].integer().value_or(0)),
                           gpu["memory_bytes"].integer().value_or(0)});
  }
  result.tracesGpu = probe["traces_gpu"].isTrue();
  result.packages = probe["packages"];
  result.onnxProviders = probe["onnx_providers"].texts();
  result.backends = probe["backends"].texts();
  result.allBackends = probe["all_backends"].texts();
  result.modeOptions = probe["modes"];
  for (const auto& mode : result.modeOptions.entries()) result.modes.push_back(mode.first);
  for (const auto& [name, type] : probe["options"].entries()) {
    result.options.push_back(name);
    result.optionTypes[name] = type.text();
  }
  return result;
}

const Capabilities& Capabilities::builtIn() {
  static const Capabilities kBuiltIn = [] {
    Capabilities result = fromProbe(parseJson(kBuiltInProbe).value());
    result.probed = false;
    return result;
  }();
  return kBuiltIn;
}

std::string Capabilities::resolveDevice(std::string_view wanted) const {
  if (wanted == "auto") return gpus.empty() ? "cpu" : "cuda:0";
  return wanted == "cuda" ? "cuda:0" : std::string(wanted);
}

std::string Capabilities::deviceName(std::string_view device) const {
  if (device == "cpu") return cpuName.empty() ? "CPU" : cpuName;
  for (std::size_t index = 0; index < gpus.size(); ++index) {
    if (device == "cuda:" + std::to_string(index)) return gpus[index].name;
  }
  return "";
}

}  // namespace tb
