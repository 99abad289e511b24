#pragma once

#include <string_view>
#include <vector>

#include "core/document/scripts/shell_words.h"

namespace tb {

/// A script's words, with the variables that the script itself assigns put in. One that comes from outside, or whose
/// value depends on a branch or a loop, stays as it is written.
std::vector<ShellWord> splitAndExpand(std::string_view script);

}  // namespace tb
