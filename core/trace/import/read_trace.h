#pragma once

#include <functional>
#include <stop_token>
#include <vector>

#include "core/base/files.h"
#include "core/trace/store/trace.h"

namespace tb {

/// Reads a Chrome trace (plain or gzipped), an Nsight Systems SQLite export, or a folder with one of those for each
/// rank. What is cut off or malformed is left out and named in Trace::notices. `onProgress` gets a share from 0 to 1,
/// on any thread but on one at a time. Throws Error or Cancelled.
Trace readTrace(const fs::path& path, const std::stop_token& stop = {},
                const std::function<void(double)>& onProgress = {});

/// Lists the files directly in a folder whose first bytes look like a trace, in natural order.
std::vector<fs::path> traceFilesIn(const fs::path& folder);

}  // namespace tb
