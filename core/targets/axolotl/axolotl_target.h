#pragma once

#include "core/targets/target.h"

namespace tb {

/// The target for the files of `axolotl train`.
Target axolotlTarget();

}  // namespace tb
