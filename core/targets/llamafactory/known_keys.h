#pragma once

#include "core/targets/key_rules.h"

namespace tb::llamafactory {

/// Every key of LLaMA-Factory 0.9.5, which refuses any other.
const KeyRules& keyRules();

}  // namespace tb::llamafactory
