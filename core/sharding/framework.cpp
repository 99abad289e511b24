#include "core/sharding/framework.h"

#include "core/base/text.h"

namespace tb::sharding {

const char* nameOf(Framework framework) {
  return framework == Framework::PyTorch ? "pytorch" : "easydel";
}

const char* labelOf(Framework framework) {
  return framework == Framework::PyTorch ? "PyTorch" : "EasyDeL";
}

bool isTorchAxis(std::string_view name) {
  return name == "dp" || name == "fsdp" || name == "tp";
}

std::optional<EasyDelSetting> easyDelSettingIn(const Settings& settings) {
  if (settings.isChanged(keys::sharding::rules)) return EasyDelSetting{"rules", "partition rules"};
  if (settings.isChanged(keys::sharding::dcn_axis_dims)) return EasyDelSetting{"dcn_axis_dims", "sizes across hosts"};
  const Words names = settings[keys::sharding::axis_names].texts();
  const Value::List& sizes = settings[keys::sharding::axis_dims].items();
  for (std::size_t axis = 0; axis < std::min(names.size(), sizes.size()); ++axis) {
    if (!isTorchAxis(names[axis]) && sizes[axis].integer().value_or(1) != 1)
      return EasyDelSetting{"axis_dims", "the axis " + elided(names[axis], 40)};
  }
  return std::nullopt;
}

FrameworkChoice chooseFramework(const Settings& settings, std::string_view jobTarget) {
  if (jobTarget == nameOf(Framework::EasyDeL)) return {Framework::EasyDeL, "the job is EasyDeL's"};
  if (const auto setting = easyDelSettingIn(settings))
    return {Framework::EasyDeL, "PyTorch cannot apply " + setting->text};
  return {};
}

}  // namespace tb::sharding
