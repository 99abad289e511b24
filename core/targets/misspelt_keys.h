#pragma once

#include "core/targets/reading.h"

namespace tb {

/// Warns of each key that would be one of these dotted paths but for its letter case or dashes. Frameworks take such a
/// key for another one, and mostly ignore it.
void doubtMisspeltKeys(const Value& root, const Words& paths, Reading& reading);

}  // namespace tb
