#include "core/settings/schema/target_defaults.h"

namespace tb {

std::vector<TargetDefault> targetDefaults(std::string_view target, const Settings& settings, bool training,
                                          bool hasTf32) {
  std::vector<TargetDefault> defaults;
  if (target == "automodel" && settings.compiles()) {
    // Automodel's compile module sets these two on import. Its flash-attention fix amounts to the second.
    const std::int64_t limit =
        std::max<std::int64_t>(256, settings[keys::compile::recompile_limit].integer().value_or(0));
    defaults = {{keys::compile::recompile_limit, limit, true}, {keys::compile::capture_scalar_outputs, true, true}};
    if (!settings.isChanged(keys::compile::scope)) defaults.push_back({keys::compile::dynamic, false});
  } else if (target == "aitune" && settings.compiles() && settings[keys::compile::dynamic].isNull()) {
    defaults = {{keys::compile::dynamic, true, true}};  // AITune records two batch sizes, so null means true
  } else if (contains(Words{"transformers", "trl", "axolotl", "llamafactory", "accelerate"}, target)) {
    const std::string& autocast = settings.get(keys::precision::autocast);
    if (autocast == "float16" && training) defaults.push_back({keys::precision::grad_scaler, true, true});
    const bool turnsTf32On = target == "axolotl"      ? true
                             : target == "accelerate" ? settings.compiles() && autocast.empty()
                                                      : settings.compiles() && autocast != "float16";
    if (turnsTf32On && hasTf32 && settings[keys::precision::tf32].isNull())
      defaults.push_back({keys::precision::tf32, true, true});
    if (target == "axolotl" && settings.isChanged(keys::compile::scope))
      defaults.push_back({keys::compile::recompile_limit, 64, true});
  }
  return defaults;
}

bool canTrain(std::string_view target) {
  return target != "aitune";
}

bool mustBeWritten(std::string_view target, std::string_view key, const Settings& settings) {
  const std::vector<TargetDefault> defaults = targetDefaults(target, settings, false, false);
  return std::any_of(defaults.begin(), defaults.end(),
                     [&](const TargetDefault& one) { return !one.forced && one.key == key; });
}

Value toValueForTarget(std::string_view target, const Settings& settings) {
  Value written = settings.toValue();
  for (const TargetDefault& one : targetDefaults(target, settings, false, false)) {
    if (!one.forced) written.setPath(split(one.key, '.'), settings.valueAt(one.key));
  }
  return written;
}

Value toMinimalValueForTarget(std::string_view target, const Settings& settings) {
  Value written = toValueForTarget(target, settings);
  Settings bare = settings;
  bare.set(keys::compile::recompile_limit, Settings()[keys::compile::recompile_limit]);
  for (const TargetDefault& one : targetDefaults(target, bare, false, false)) {
    if (settings.valueAt(one.key) == one.value) written.erasePath(split(one.key, '.'));
  }
  return written;
}

}  // namespace tb
