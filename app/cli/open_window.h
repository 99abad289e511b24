#pragma once

#include "app/cli/arguments.h"
#include "core/base/text.h"

namespace tb::cli {

/// `commands` are offered where the argument looks like one of them, misspelt.
int openWindow(const Arguments& arguments, const Words& commands);

}  // namespace tb::cli
