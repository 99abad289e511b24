#pragma once

#include "core/results/result.h"

namespace tb {

/// Fills in the settings that mend a finding, where its cause is known to be one that they address, and the lines
/// around its place.
void addRemedyAndExcerpt(Finding& finding, const Settings& settings, bool onGpu);

/// `settings` with the finding's remedy.
Settings mended(Settings settings, const Finding& finding);

}  // namespace tb
