#pragma once

#include "core/targets/target.h"

namespace tb {

/// The target for Hugging Face TrainingArguments, in a file or on a command line.
Target transformersTarget();

}  // namespace tb
