#include "core/settings/backends.h"

#include <fmt/core.h>

#include "core/document/yaml.h"

namespace tb {
namespace {

/// The tunebench package has the same commands, in _packages.py.
std::string installCommand(std::string_view module, bool forGpu) {
  if (module == "flash_attn") return "pip install flash-attn --no-build-isolation";
  if (module == "tvm") return "pip install apache-tvm";
  if (module == "onnxruntime") return fmt::format("pip install onnxruntime{} onnxscript", forGpu ? "-gpu" : "");
  return "pip install " + replaced(module, '_', '-');
}

class ObstacleFinder {
 public:
  ObstacleFinder(const Settings& settings, const Capabilities& capabilities, std::optional<bool> onGpu)
      : settings_(settings), capabilities_(capabilities), onGpu_(onGpu) {}

  std::vector<Obstacle> find() {
    if (settings_.compiles()) needPackage("compile.backend", packageOfBackend(settings_["compile.backend"].text()));
    if (compilesWithTensorRt(settings_)) needGpu("compile.backend");
    if (runsOnOnnxRuntime(settings_)) checkOnnxRuntime();
    if (settings_["attention.implementation"].text() == "flash_attention_2") {
      needPackage("attention.implementation", "flash_attn");
      needGpu("attention.implementation");
    }
    if (settings_.isChanged("precision.quantization")) checkQuantization();
    return std::move(found_);
  }

 private:
  std::string named(const std::string& key) const { return key + ": " + elided(toYamlLine(settings_[key]), 60); }

  /// Whether it is missing.
  bool needPackage(const std::string& key, std::string_view module, bool forGpu = false) {
    if (module.empty() || !capabilities_.lacks(module)) return false;
    found_.push_back({"missing_package", key, fmt::format("{} needs {}, which this Python lacks.", named(key), module),
                      fmt::format("Install it with `{}`.", installCommand(module, forGpu))});
    return true;
  }

  void needGpu(const std::string& key) {
    if (onGpu_ == false) found_.push_back({"needs_gpu", key, named(key) + " needs an NVIDIA GPU.", "Run on a GPU."});
  }

  void checkOnnxRuntime() {
    const std::string provider = onnxProviderOf(settings_, onGpu_ == true);
    const std::string key = settings_.isChanged("onnxruntime.provider") ? "onnxruntime.provider" : "runtime";
    const bool forGpu = provider != "cpu";
    const bool missing = needPackage("runtime", "onnxruntime", forGpu) || needPackage("runtime", "onnxscript");
    if (!missing && !capabilities_.onnxProviders.empty() && !contains(capabilities_.onnxProviders, provider)) {
      found_.push_back({"missing_package", key, fmt::format("This build of ONNX Runtime has no {} provider.", provider),
                        "Replace it with `pip uninstall onnxruntime && pip install onnxruntime-gpu`."});
    }
    if (forGpu) needGpu(key);
  }

  void checkQuantization() {
    const std::string key = "precision.quantization";
    const Quantization* scheme = quantizationOf(settings_);
    if (scheme == nullptr) {
      found_.push_back({"not_supported", key, fmt::format("This version of tunebench cannot run with {}.", named(key)),
                        fmt::format("Use {}.", listed(findField(settingsFields(), key)->choices, "or"))});
      return;
    }
    needPackage(key, "torchao");
    if (scheme->capability > 0) needGpu(key);
  }

  const Settings& settings_;
  const Capabilities& capabilities_;
  std::optional<bool> onGpu_;
  std::vector<Obstacle> found_;
};

}  // namespace

const std::vector<Quantization>& quantizations() {
  static const std::vector<Quantization> kSchemes{
      {"int8wo", "Int8WeightOnlyConfig()", 0, 0.1},
      {"int8dq", "Int8DynamicActivationInt8WeightConfig()", 0, 0.25},
      {"fp8wo", "Float8WeightOnlyConfig()", 0, 0.25},
      {"fp8dq", "Float8DynamicActivationFloat8WeightConfig()", 89, 0.25},
      {"int4wo", "Int4WeightOnlyConfig(group_size=128, int4_packing_format='tile_packed_to_4d')", 80, 0.5}};
  return kSchemes;
}

const Quantization* quantizationOf(const Settings& settings) {
  const auto found = std::ranges::find(quantizations(), settings["precision.quantization"].text(), &Quantization::name);
  return found != quantizations().end() ? &*found : nullptr;
}

std::string_view packageOfBackend(std::string_view backend) {
  if (backend == "tensorrt" || backend == "torch_tensorrt") return "torch_tensorrt";
  if (backend == "openxla" || backend == "openxla_eval") return "torch_xla";
  if (backend == "openvino") return "openvino";
  return backend == "tvm" ? "tvm" : "";
}

bool compilesWithTensorRt(const Settings& settings) {
  return settings.compiles() && packageOfBackend(settings["compile.backend"].text()) == "torch_tensorrt";
}

bool runsOnOnnxRuntime(const Settings& settings) {
  return settings["runtime"].text() == "onnxruntime";
}

std::string onnxProviderOf(const Settings& settings, bool onGpu) {
  if (settings.isChanged("onnxruntime.provider")) return settings["onnxruntime.provider"].text();
  return onGpu ? "cuda" : "cpu";
}

std::vector<Obstacle> obstaclesTo(const Settings& settings, const Capabilities& capabilities,
                                  std::optional<bool> onGpu) {
  return ObstacleFinder(settings, capabilities, onGpu).find();
}

}  // namespace tb
