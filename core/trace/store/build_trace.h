#pragma once

#include <stop_token>
#include <vector>

#include "core/trace/store/event_sink.h"

namespace tb {

/// Merges the readers' recordings into one trace, on all cores. Several recordings are taken as ranks of one job, and
/// aligned by their clocks. Throws Error or Cancelled.
Trace buildTrace(std::vector<Recording> recordings, const std::stop_token& stop = {});

}  // namespace tb
