#pragma once

#include "core/targets/target.h"

namespace tb {

/// A bare mapping of torch.compile's arguments.
Target torchTarget();

}  // namespace tb
