#pragma once

#include <functional>
#include <stop_token>

#include "core/base/files.h"
#include "core/trace/trace.h"

namespace tb {

/// Reads a Chrome trace, plain or gzipped, as PyTorch and others write it. What is cut off or malformed is left out
/// and named in Trace::notices. `onProgress` gets a share from 0 to 1. Throws Error or Cancelled.
Trace readTrace(const fs::path& path, const std::stop_token& stop = {},
                const std::function<void(double)>& onProgress = {});

}  // namespace tb
