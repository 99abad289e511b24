#pragma once

#include <vector>

#include "core/trace/store/event_sink.h"
#include "core/trace/store/links.h"

namespace tb {

/// Writes a track's records into its span of the columns, lane after lane, and sets its lanes. Each slice gets the
/// lowest lane that is free, which for nested slices is their depth. Of records with equal times, the first given is
/// the outer one. Returns the slices that have an id, in time order. Tracks may be filled at the same time.
std::vector<Tagged> fillTrack(Trace& trace, Track& track, std::vector<const EventSink::Record*> records,
                              std::uint64_t lengthBefore);

}  // namespace tb
