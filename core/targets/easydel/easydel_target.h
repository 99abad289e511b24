#pragma once

#include "core/targets/target.h"

namespace tb {

/// The target for EasyDeL's from_pretrained arguments and its job file.
Target easydelTarget();

}  // namespace tb
