#pragma once

#include <filesystem>
#include <vector>

#include "profiling/collector/offline/event_writer.h"

namespace tb::collector {

struct TraceTally {
  std::size_t processes = 0;
  std::size_t ranges = 0;
  std::size_t calls = 0;
  std::size_t kernels = 0;
  bool tracedGpu = false;
  std::vector<std::string> notices;  // warnings about lost records; the trace has them too
};

/// Writes all the spools in a folder as one trace, in the vocabulary of PyTorch's profiler. One process at a time is
/// held in memory. Throws std::exception if the folder cannot be read.
TraceTally writeChromeTrace(const std::filesystem::path& folder, const TextSink& sink);

}  // namespace tb::collector
