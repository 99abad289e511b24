#pragma once

#include "core/sharding/plan.h"

namespace tb::sharding {

/// What `tunebench shard --json` prints. Its fields are listed in docs/sharding.md.
Value toValue(const Plan& plan);

}  // namespace tb::sharding
