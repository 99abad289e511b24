#pragma once

#include "core/base/files.h"

namespace tb {

// A registry, in the user's data folder, of the files that tunebench wrote. A name or content alone cannot tell them
// from the user's own files, or show that one has been edited since.

/// Registers a file that tunebench has just written.
void rememberOutput(const fs::path& path);
/// Whether overwriting the file loses nothing: it is missing, empty, or unchanged since tunebench wrote it.
bool isFreeToReplace(const fs::path& path);

}  // namespace tb
