#pragma once

#include <optional>
#include <string>

#include "core/settings/schema/field_values.h"

namespace tb::sharding {

/// What will run the job, and so decides how its model is laid out and split.
enum class Framework { PyTorch, EasyDeL };

/// "pytorch" or "easydel", as in options and JSON.
const char* nameOf(Framework framework);
/// "PyTorch" or "EasyDeL".
const char* labelOf(Framework framework);

/// Whether PyTorch can split a model along a mesh axis of this name.
bool isTorchAxis(std::string_view name);

/// A setting that EasyDeL has and PyTorch lacks.
struct EasyDelSetting {
  std::string key;   // within `sharding`
  std::string text;  // "partition rules", "the axis sp"
};

std::optional<EasyDelSetting> easyDelSettingIn(const Settings& settings);

struct FrameworkChoice {
  Framework framework = Framework::PyTorch;
  std::string reason = {};  // why it is not the default, if the user did not name it: "the job is EasyDeL's"
};

/// The framework for a user who names none. `jobTarget` is the target of the file that the job came from, if any.
FrameworkChoice chooseFramework(const Settings& settings, std::string_view jobTarget);

}  // namespace tb::sharding
