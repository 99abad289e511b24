#pragma once

#include <string_view>
#include <vector>

#include "core/settings/schema/field_values.h"

namespace tb {

/// A value that a framework gives one of our settings in place of PyTorch's default.
struct TargetDefault {
  std::string_view key;
  Value value;
  bool forced = false;  // a job file cannot override it
};

/// The values that a job in this target framework would give these settings. `hasTf32` is whether the GPU has TF32.
std::vector<TargetDefault> targetDefaults(std::string_view target, const Settings& settings, bool training,
                                          bool hasTf32);

/// Whether this target framework runs training jobs.
bool canTrain(std::string_view target);

/// Whether this key must be written even at PyTorch's default, since omitting it would select the target's default.
bool mustBeWritten(std::string_view target, std::string_view key, const Settings& settings);

/// Serializes settings so that a study with this target reads them back unchanged.
Value toValueForTarget(std::string_view target, const Settings& settings);
/// Like toValueForTarget(), but without the values that the target fills in by itself.
Value toMinimalValueForTarget(std::string_view target, const Settings& settings);

}  // namespace tb
