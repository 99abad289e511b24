#pragma once

#include "core/targets/target.h"

namespace tb {

/// The target for a bare mapping of torch.compile's arguments.
Target torchTarget();

}  // namespace tb
