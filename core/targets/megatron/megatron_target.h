#pragma once

#include "core/targets/target.h"

namespace tb {

/// The target for Megatron-Core's fields, Megatron-LM's flags and Megatron-Bridge's overrides.
Target megatronTarget();

}  // namespace tb
