#pragma once

#include <functional>
#include <stop_token>

#include "core/base/files.h"
#include "core/trace/event_sink.h"

namespace tb {

/// What each reader of a format is given.
struct ReadRequest {
  fs::path path;
  std::stop_token stop = {};
  std::function<void(double)> onProgress = [](double) {};  // from 0 to 1; on any thread, but on one at a time
  std::size_t threads = 1;
  std::size_t chunkBytes = std::size_t{1} << 18;  // keeps a chunk and simdjson's index of it in a core's own cache
};

// These throw Error or Cancelled.

/// Chrome's JSON, plain or gzipped.
Recording readChromeTrace(const ReadRequest& reading);
/// What `nsys export --type sqlite` writes.
Recording readNsightExport(const ReadRequest& reading);

}  // namespace tb
