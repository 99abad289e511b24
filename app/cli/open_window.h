#pragma once

#include "app/cli/input/arguments.h"
#include "core/base/text.h"

namespace tb::cli {

/// Replaces this process with tunebench-gui. Throws Error if it cannot, or if the argument is a misspelt command.
int openWindow(const Arguments& arguments, const Words& commands);

}  // namespace tb::cli
