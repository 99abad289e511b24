#pragma once

#include <string>

#include "app/cli/config_commands.h"
#include "core/document/text_file.h"
#include "core/targets/job_file.h"

namespace tb::cli {

/// Null if the target is left to detection. Throws Error.
const Target* chosenTarget(const ConfigArguments& arguments);

/// What the options say of the job whose file is at `path`. Throws Error.
JobContext contextOf(const ConfigArguments& arguments, const Target& target, const Capabilities& capabilities,
                     const fs::path& path);

/// Shows how `text` differs from the file, and then writes it unless this is a dry run. At a terminal it asks first.
/// Returns whether the file was changed. Throws Error.
bool changeInPlace(const ConfigArguments& arguments, const fs::path& path, TextFile file, const std::string& text);

}  // namespace tb::cli
