#pragma once

#include <stop_token>
#include <vector>

#include "core/trace/event_sink.h"

namespace tb {

/// Arranges what readers found into one trace, on all cores. Several recordings are ranks of one job, and are aligned
/// by their clocks. Throws Error or Cancelled.
Trace buildTrace(std::vector<Recording> recordings, const std::stop_token& stop = {});

}  // namespace tb
