#pragma once

#include "core/trace/store/event_sink.h"

namespace tb {

/// Post-processes a whole file: pairs begin and end events, drops events that the profiler could not time, and
/// recognises XLA's kernels. Returns the time range covered, or nothing if there are no events.
std::optional<TimeRange> tidyRecording(Recording& recording);

}  // namespace tb
