#pragma once

#include "core/targets/target.h"

namespace tb {

/// TrainingArguments, in a file or on a command line.
Target transformersTarget();

}  // namespace tb
