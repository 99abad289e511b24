#pragma once

#include "core/sharding/plan.h"

namespace tb::sharding {

/// Warns of what EasyDeL would pass over in silence. The plan must have an estimate.
void addDoubts(Plan& plan);

}  // namespace tb::sharding
