#pragma once

#include "core/targets/target.h"

namespace tb {

/// The target for NeMo Automodel's recipes, and their command-line overrides.
Target automodelTarget();

}  // namespace tb
