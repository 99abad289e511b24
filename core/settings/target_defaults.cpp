#include "core/settings/target_defaults.h"

namespace tb {

std::vector<TargetDefault> targetDefaults(std::string_view target, const Settings& settings, bool training,
                                          bool hasTf32) {
  std::vector<TargetDefault> defaults;
  if (target == "automodel" && settings.compiles()) {
    // Its compile module sets these two on import. The second is also all that is left of its flash-attention fix.
    const std::int64_t limit = std::max<std::int64_t>(256, settings["compile.recompile_limit"].integer().value_or(0));
    defaults = {{"compile.recompile_limit", limit, true}, {"compile.capture_scalar_outputs", true, true}};
    if (!settings.isChanged("compile.scope")) defaults.push_back({"compile.dynamic", false});
  } else if (target == "aitune" && settings.compiles() && settings["compile.dynamic"].isNull()) {
    defaults = {{"compile.dynamic", true, true}};  // it records two batch sizes, and then takes null for true
  } else if (target == "transformers") {
    const bool half = settings["precision.autocast"].text() == "float16";
    if (half && training) defaults.push_back({"precision.grad_scaler", true, true});
    if (!half && hasTf32 && settings.compiles() && settings["precision.tf32"].isNull()) {
      defaults.push_back({"precision.tf32", true, true});
    }
  }
  return defaults;
}

bool mustBeWritten(std::string_view target, std::string_view key, const Settings& settings) {
  const std::vector<TargetDefault> defaults = targetDefaults(target, settings, false, false);
  return std::any_of(defaults.begin(), defaults.end(),
                     [&](const TargetDefault& one) { return !one.forced && one.key == key; });
}

Value writtenUnder(std::string_view target, const Settings& settings) {
  Value written = settings.toValue();
  for (const TargetDefault& one : targetDefaults(target, settings, false, false)) {
    if (!one.forced) written.setPath(split(one.key, '.'), settings[one.key]);
  }
  return written;
}

Value briefUnder(std::string_view target, const Settings& settings) {
  Value written = writtenUnder(target, settings);
  Settings bare = settings;
  bare.set("compile.recompile_limit", Settings()["compile.recompile_limit"]);
  for (const TargetDefault& one : targetDefaults(target, bare, false, false)) {
    if (settings[one.key] == one.value) written.erasePath(split(one.key, '.'));
  }
  return written;
}

}  // namespace tb
