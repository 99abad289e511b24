#pragma once

#include "app/cli/command_outline.h"

namespace tb::cli {

/// `shell` is bash, fish or zsh.
std::string completionScript(std::string_view shell, const std::vector<CommandOutline>& commands);

}  // namespace tb::cli
