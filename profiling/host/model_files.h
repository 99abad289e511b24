#pragma once

#include <set>

#include "core/settings/study.h"

namespace tb {

using Files = std::set<fs::path>;

/// The local files that measuring a study reads, as far as that can be told without running it, with `alsoSend`.
/// docs/remote.md has the rules. Throws Error.
Files filesOf(const Study& study, const Words& alsoSend);

/// Without hidden files and folders, or Python's caches.
Files filesBelow(const fs::path& folder);

/// The study as a machine must read it that has each of our paths under `prefix`.
Study relocated(Study study, const std::string& prefix);

}  // namespace tb
