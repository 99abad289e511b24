#pragma once

#include <string>
#include <string_view>

#include "core/model/command.h"

namespace tb {

/// The command line that runs the real job with a result's winner, or with a settings file.
std::string launchCommand(std::string_view settings, const Command& command);

/// Both ways to give a settings file to a script, as text to copy: `tunebench launch` and `tunebench.attach`.
std::string scriptUsage(std::string_view settingsFile, const Command& command);

}  // namespace tb
