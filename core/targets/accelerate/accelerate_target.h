#pragma once

#include "core/targets/target.h"

namespace tb {

/// The target for the files of `accelerate launch --config_file`.
Target accelerateTarget();

}  // namespace tb
