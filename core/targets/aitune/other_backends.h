#pragma once

#include "core/targets/plan.h"

namespace tb::aitune {

// The backends that need a package besides torch. Their files are always `{type, config}`.

inline constexpr const char* kOnnxRuntime = "ONNXRuntimeBackend";
inline constexpr const char* kTorchAo = "TorchAOBackend";
inline constexpr const char* kTensorRtJit = "TorchTensorRTJitBackend";

/// Takes its config as settings, autocast aside. False for any other backend, or one that no setting expresses.
bool readOtherBackend(const std::string& type, const Value& config, Reading& reading);

/// Which of the three the settings call for; empty if none.
std::string otherBackendFor(const Settings& settings);
/// Writes the fields that only this backend has.
void planOtherBackend(Plan& plan, const std::string& type);

}  // namespace tb::aitune
