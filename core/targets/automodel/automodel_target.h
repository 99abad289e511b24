#pragma once

#include "core/targets/target.h"

namespace tb {

/// NeMo Automodel's recipes, and their overrides on a command line.
Target automodelTarget();

}  // namespace tb
