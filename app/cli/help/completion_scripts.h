#pragma once

#include "app/cli/help/command_outline.h"

namespace tb::cli {

/// The completion script for `shell`: bash, fish or zsh.
std::string completionScript(std::string_view shell, const std::vector<CommandOutline>& commands);

}  // namespace tb::cli
