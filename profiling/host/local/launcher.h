#pragma once

#include "core/model/command.h"
#include "core/settings/schema/field_values.h"

namespace tb {

/// Replaces this process with the command, so that its signals, streams and exit status are its own. Each Python that
/// it starts applies the settings. `python`, unless empty, has its folder put first on the PATH. Throws Error.
[[noreturn]] void launch(const Command& command, const Settings& settings, const std::string& python);

}  // namespace tb
