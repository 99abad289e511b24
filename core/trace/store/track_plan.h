#pragma once

#include <vector>

#include "core/trace/store/event_sink.h"

namespace tb {

/// Where the records of one track are, before they are put into columns.
struct TrackPlan {
  struct Source {
    std::size_t sink;
    EventSink::Block* block;
  };

  std::size_t recording = 0;
  std::vector<Source> sources;  // in the file's order
};

/// Names and orders the trace's processes, tracks, devices and counters, and gives a plan for each track. The counters
/// get their samples, moved by the recording's entry in `shifts`; nothing else is filled.
std::vector<TrackPlan> planTracks(Trace& trace, std::vector<Recording>& recordings,
                                  const std::vector<Nanoseconds>& shifts);

}  // namespace tb
