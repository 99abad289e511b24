#pragma once

#include "core/results/result.h"

namespace tb {

/// Adds to a finding the setting that fixes it, if one is known, and an excerpt of the source around the line that it
/// points to.
void addRemedyAndExcerpt(Finding& finding, const Settings& settings, bool onGpu);

/// Returns `settings` with the finding's remedy applied.
Settings mended(Settings settings, const Finding& finding);

}  // namespace tb
