#pragma once

#include <cstdio>
#include <string>

#include "app/cli/input/config_arguments.h"
#include "core/document/text_file.h"
#include "core/targets/job_file.h"

namespace tb::cli {

/// The target that --target names; null if it is left to detection. Throws Error.
const Target* chosenTarget(const ConfigArguments& arguments);

/// The context for reading the job file at `path`, from the options. Throws Error.
JobContext contextOf(const ConfigArguments& arguments, const Target& target, const Capabilities& capabilities,
                     const fs::path& path);

/// The same, for a command without the options for job files. `accelerateFile` may be empty. Throws Error.
JobContext contextOf(const fs::path& path, const std::string& accelerateFile, const Capabilities& capabilities);

/// Prints what a study lacks of its job.
void printUnmodelled(const Unmodelled& unmodelled, std::FILE* stream);
/// The same, and for a stand-in, how to measure the job's `command` instead.
void printUnmodelled(const Unmodelled& unmodelled, const std::string& command, std::FILE* stream);

/// Shows how `text` differs from the file, and then writes it unless this is a dry run. At a terminal it asks first.
/// Returns whether the file was changed. Throws Error.
bool changeInPlace(const ConfigArguments& arguments, const fs::path& path, TextFile file, const std::string& text);

}  // namespace tb::cli
