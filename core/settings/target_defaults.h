#pragma once

#include <string_view>
#include <vector>

#include "core/settings/field_values.h"

namespace tb {

/// A value that a framework gives one of our settings in place of PyTorch's default.
struct TargetDefault {
  const char* key;
  Value value;
  bool forced = false;  // a job file cannot say otherwise
};

/// What a job of this target would change about these settings. `hasTf32` is of the GPU.
std::vector<TargetDefault> targetDefaults(std::string_view target, const Settings& settings, bool training,
                                          bool hasTf32);

/// Whether PyTorch's default must be written out for this key, since leaving it out would mean the target's.
bool mustBeWritten(std::string_view target, std::string_view key, const Settings& settings);

/// The settings as they must be written in a study of this target to be read back the same.
Value writtenUnder(std::string_view target, const Settings& settings);
/// The same, without what the target would fill in by itself.
Value briefUnder(std::string_view target, const Settings& settings);

}  // namespace tb
