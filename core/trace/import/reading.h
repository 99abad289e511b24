#pragma once

#include <functional>
#include <stop_token>

#include "core/base/files.h"
#include "core/trace/store/event_sink.h"

namespace tb {

/// The arguments of every trace format's reader.
struct ReadRequest {
  fs::path path;
  std::stop_token stop = {};
  std::function<void(double)> onProgress = [](double) {};  // from 0 to 1; on any thread, but on one at a time
  std::size_t threads = 1;
  std::size_t chunkBytes = std::size_t{1} << 18;  // keeps a chunk and simdjson's index of it in a core's own cache
};

// These throw Error or Cancelled.

/// Reads Chrome trace JSON, plain or gzipped.
Recording readChromeTrace(const ReadRequest& reading);
/// Reads the output of `nsys export --type sqlite`.
Recording readNsightExport(const ReadRequest& reading);
/// Reads the pickle of `torch.cuda.memory._dump_snapshot()`, without running it.
Recording readAllocatorSnapshot(const ReadRequest& reading);

/// Names an NVTX range after its domain, if it has one, so that two libraries' ranges stay apart: "NCCL:
/// ncclAllReduce".
inline std::string nameInDomain(std::string_view domain, std::string_view name) {
  const bool isTorchs = name.starts_with(kModulePrefix) || name.starts_with("ProfilerStep#");
  return domain.empty() || isTorchs ? std::string(name) : std::string(domain).append(": ").append(name);
}

}  // namespace tb
