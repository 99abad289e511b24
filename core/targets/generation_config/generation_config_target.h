#pragma once

#include "core/targets/target.h"

namespace tb {

/// The target for a transformers model's generation_config.json.
Target generationConfigTarget();

}  // namespace tb
