#pragma once

#include "app/cli/help/command_outline.h"

namespace tb::cli {

/// tunebench(1), in roff.
std::string manPage(const std::vector<CommandOutline>& commands);

}  // namespace tb::cli
