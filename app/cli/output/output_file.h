#pragma once

#include <string>

#include "app/cli/input/arguments.h"

namespace tb::cli {

/// Guards -o: throws Error if the file exists and is not as tunebench wrote it, unless the user agrees to replace it.
void requireReplaceable(const std::string& path, const Arguments& arguments);
/// Writes the file, after requireReplaceable().
void writeOutput(const std::string& path, std::string_view content, const Arguments& arguments);

}  // namespace tb::cli
