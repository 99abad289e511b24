#pragma once

#include "core/targets/target.h"

namespace tb {

/// Our own settings files and studies.
Target tunebenchTarget();

}  // namespace tb
