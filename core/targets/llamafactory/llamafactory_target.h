#pragma once

#include "core/targets/target.h"

namespace tb {

/// The target for the files and flags of `llamafactory-cli train`.
Target llamafactoryTarget();

}  // namespace tb
