#pragma once

#include "core/trace/event_sink.h"

namespace tb {

/// Does what needs the whole of a file: pairs beginnings with ends, leaves out events that the profiler could not
/// time, and recognises XLA's kernels. Gives the times that the recording covers, unless it has no events.
std::optional<TimeRange> tidyRecording(Recording& recording);

}  // namespace tb
