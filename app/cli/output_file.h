#pragma once

#include <string>

#include "app/cli/arguments.h"

namespace tb::cli {

/// For -o. Throws Error if the file holds something of the user's, unless the user agrees.
void requireReplaceable(const std::string& path, const Arguments& arguments);
/// The same, and then writes it.
void writeOutput(const std::string& path, std::string_view content, const Arguments& arguments);

}  // namespace tb::cli
