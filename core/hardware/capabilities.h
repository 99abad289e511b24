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
  bool probed = false;  // false for the built-in defaults, which know nothing of the machine
  std::string pythonVersion;
  std::string torchVersion;
  std::string cudaVersion;  // this and the next two are empty if not installed
  std::string transformersVersion;
  std::string compiler;
  bool hasPythonHeaders = false;
  std::string cpuName;
  std::int64_t threads = 0;
  std::vector<Gpu> gpus;
  std::string gpuProblem;  // why torch cannot use a GPU that the driver has
  bool tracesGpu = false;
  Value packages;       // the optional backends' versions by module, null for one that is missing
  Words onnxProviders;  // those of "cpu", "cuda" and "tensorrt" that ONNX Runtime was built with

  Words backends;     // the torch.compile backends to offer the user
  Words allBackends;  // including the hidden ones for debugging
  Words modes;
  Value modeOptions;  // the Inductor options that each mode stands for
  Words options;
  std::map<std::string, std::string, std::less<>> optionTypes;  // "bool", "int", "float", "text" or "any"

  static Capabilities fromProbe(const Value& probe);
  static const Capabilities& builtIn();

  /// Whether the probe found a package, or found it missing. Both are false for one that was not probed.
  bool has(std::string_view package) const { return packages[package].isText(); }
  bool lacks(std::string_view package) const { return packages.find(package) != nullptr && !has(package); }

  /// Resolves a study's workload.device, such as "auto", to "cpu" or "cuda:N".
  std::string resolveDevice(std::string_view wanted) const;
  /// The product name of a resolved device; empty if the machine has no such device.
  std::string deviceName(std::string_view device) const;
};

}  // namespace tb
