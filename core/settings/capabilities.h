#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/base/text.h"
#include "core/document/value.h"

namespace tb {

struct Gpu {
  std::string name;
  int capability = 0;  // 90 for compute capability 9.0
  std::int64_t memoryBytes = 0;
};

inline constexpr const char* kMatchTheDriver =
    "Install a torch that was built for the driver's CUDA version, or update the driver.";

/// What one installation of torch offers on one machine.
struct Capabilities {
  bool probed = false;  // otherwise the built-in list, which knows nothing of the machine
  std::string pythonVersion;
  std::string torchVersion;
  std::string cudaVersion;  // this and the next two are empty where there is none
  std::string transformersVersion;
  std::string compiler;
  bool hasPythonHeaders = false;
  std::string cpuName;
  std::int64_t threads = 0;
  std::vector<Gpu> gpus;
  std::string gpuProblem;  // why torch cannot use a GPU that the driver has
  bool tracesGpu = false;
  Value packages;       // the optional backends' versions by module, null for one that is missing
  Words onnxProviders;  // "cpu", "cuda" and "tensorrt", as far as ONNX Runtime was built with them

  Words backends;     // those to offer
  Words allBackends;  // with the hidden ones for debugging
  Words modes;
  Value modeOptions;  // the Inductor options that each mode stands for
  Words options;
  std::map<std::string, std::string, std::less<>> optionTypes;  // "bool", "int", "float", "text" or "any"

  static Capabilities fromProbe(const Value& probe);
  static const Capabilities& builtIn();

  /// Both are false for a package that was not looked for.
  bool has(std::string_view package) const { return packages[package].isText(); }
  bool lacks(std::string_view package) const { return packages.find(package) != nullptr && !has(package); }

  /// "cpu" or "cuda:N" for a study's workload.device.
  std::string resolveDevice(std::string_view wanted) const;
  /// Of a resolved device; empty if the machine has no such device.
  std::string deviceName(std::string_view device) const;
};

}  // namespace tb
