#pragma once

#include <vector>

#include "core/trace/store/trace.h"

namespace tb {

/// A slice with the id that its file gave it.
struct Tagged {
  std::int64_t id;
  SliceIndex slice;
};

/// Joins GPU work to launches, and backward operators to forward ones, within one file. `tags` has a list for each
/// track, in time order; only those of `tracks` are used.
void linkById(Trace& trace, const std::vector<std::vector<Tagged>>& tags, const std::vector<std::size_t>& tracks);

/// Gives each API call of the track its operator as parent.
void linkCallsToOperators(Trace& trace, const Track& calls);

}  // namespace tb
