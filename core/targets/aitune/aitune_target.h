#pragma once

#include "core/targets/target.h"

namespace tb {

/// The target for an AITune backend and its config.
Target aituneTarget();

}  // namespace tb
