#pragma once

#include "core/base/files.h"

namespace tb {

// A list, in the user's data folder, of the files that tunebench wrote for the user. No name or content can tell them
// from the user's own, or show that one has been edited since.

/// After writing it.
void rememberOutput(const fs::path& path);
/// Whether nothing would be lost: there is no such file, it is empty, or it is as tunebench left it.
bool isFreeToReplace(const fs::path& path);

}  // namespace tb
