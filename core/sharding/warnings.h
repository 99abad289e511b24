#pragma once

#include "core/sharding/plan.h"

namespace tb::sharding {

/// Adds warnings for the problems that EasyDeL would silently accept, or PyTorch refuse. The plan must have an
/// estimate.
void addWarnings(Plan& plan);

}  // namespace tb::sharding
