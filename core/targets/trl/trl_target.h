#pragma once

#include "core/targets/target.h"

namespace tb {

/// The target for the files and flags of `trl sft`.
Target trlTarget();

}  // namespace tb
