#pragma once

#include "core/targets/target.h"

namespace tb {

/// The target for tunebench's own settings files and studies.
Target tunebenchTarget();

}  // namespace tb
