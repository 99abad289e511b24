#pragma once

#include "core/targets/export_plan.h"

namespace tb::aitune {

// The backends that need a package besides torch. Their files are always `{type, config}`.

inline constexpr const char* kOnnxRuntime = "ONNXRuntimeBackend";
inline constexpr const char* kTorchAo = "TorchAOBackend";
inline constexpr const char* kTensorRtJit = "TorchTensorRTJitBackend";

/// Reads the config into settings, except autocast. False for other backends, or a config that no setting expresses.
bool readOtherBackend(const std::string& type, const Value& config, JobReading& reading);

/// Which of the three backends the settings need; empty if none.
std::string otherBackendFor(const Settings& settings);
/// Writes the fields that only this backend has.
void planOtherBackend(ExportPlan& plan, const std::string& type);

}  // namespace tb::aitune
