#pragma once

#include <string>
#include <vector>

#include "core/settings/capabilities.h"
#include "core/settings/field_values.h"

namespace tb {

/// One of torchao's schemes, by AITune's name for it where it has one.
struct Quantization {
  std::string_view name;
  std::string_view config;  // torchao's, as Python
  int capability;           // of the oldest GPU that runs it; 0 if a CPU does too
  double tolerance;         // the largest relative L2 error of an output that is no fault
};

const std::vector<Quantization>& quantizations();
/// Null if the settings ask for none, or for one that this version does not know.
const Quantization* quantizationOf(const Settings& settings);

/// The Python module that a backend of torch.compile comes in; empty for torch's own, and for unknown ones.
std::string_view packageOfBackend(std::string_view backend);
bool compilesWithTensorRt(const Settings& settings);

bool runsOnOnnxRuntime(const Settings& settings);
/// "cpu", "cuda" or "tensorrt".
std::string onnxProviderOf(const Settings& settings, bool onGpu);

/// Why valid settings cannot run on a machine.
struct Obstacle {
  std::string code;  // "missing_package", "needs_gpu" or "not_supported"
  std::string key;
  std::string message;
  std::string remedy;
};

/// Nothing is held against what is not known.
std::vector<Obstacle> obstaclesTo(const Settings& settings, const Capabilities& capabilities,
                                  std::optional<bool> onGpu);

}  // namespace tb
