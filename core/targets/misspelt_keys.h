#pragma once

#include "core/targets/reading.h"

namespace tb {

/// Warns of keys that match one of these dotted paths except for case or dashes. Frameworks treat such a key as a
/// different one, and mostly ignore it.
void warnAboutMisspeltKeys(const Value& root, const Words& paths, JobReading& reading);

}  // namespace tb
