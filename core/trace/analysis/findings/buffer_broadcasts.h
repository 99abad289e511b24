#pragma once

#include "core/trace/analysis/scope.h"

namespace tb {

/// What DistributedDataParallel does to give every rank the first one's buffers, before each forward pass.
struct BufferBroadcasts {
  std::vector<SliceIndex> kernels;  // sorted
  /// For each pass, the host's time from flattening the buffers to copying them back, and one of its kernels.
  std::vector<std::pair<TimeRange, SliceIndex>> onHost;
};

BufferBroadcasts findBufferBroadcasts(const Trace& trace, const Scope& scope);

}  // namespace tb
