#pragma once

#include <set>

#include "core/settings/study/study.h"

namespace tb {

using Files = std::set<fs::path>;

/// The local files that a study reads, as far as static analysis can tell, plus those in `alsoSend`.
/// docs/cluster.md has the rules. Throws Error.
Files filesOf(const Study& study, const Words& alsoSend);

/// The files in a folder, recursively, except hidden files and folders and Python's caches.
Files filesBelow(const fs::path& folder);

/// The study with `prefix` before each local path, for a remote machine that holds the files under it.
Study relocated(Study study, const std::string& prefix);

}  // namespace tb
