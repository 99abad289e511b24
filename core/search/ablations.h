#pragma once

#include <string>
#include <vector>

#include "core/settings/schema/field_values.h"

namespace tb {

struct Ablation {
  std::string without;  // the last component of the key that was reverted
  Settings settings;
};

/// One variant for each setting that differs from the baseline's, with that setting reverted.
std::vector<Ablation> ablationsOf(const Settings& settings, const Settings& baseline);

}  // namespace tb
