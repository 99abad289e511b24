#pragma once

#include "core/targets/target.h"

namespace tb {

/// An AITune backend and its config.
Target aituneTarget();

}  // namespace tb
