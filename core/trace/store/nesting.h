#pragma once

#include <vector>

#include "core/trace/store/trace.h"

namespace tb {

/// Finds the slices of one track that enclose others. Each lookup starts where the last ended, so a sweep in time
/// order costs the track's depth for each, and any other order the logarithm of its size as well.
class EnclosingSliceFinder {
 public:
  /// A null track encloses nothing.
  EnclosingSliceFinder(const Trace& trace, const Track* track);

  /// The innermost slice that `inner` starts in, or kNoSlice.
  SliceIndex around(TimeRange inner);

 private:
  const Trace& trace_;
  const Track* track_;
  std::vector<SliceIndex> next_;  // in each lane, the first slice that starts after the last lookup
};

/// A slice's cause: GPU work's launch, a backward operator's forward one, or an API call's operator. Else kNoSlice.
SliceIndex causeOf(const Trace& trace, SliceIndex slice);
/// The GPU work launched by an API call, or from within any other slice of a thread, in order of start. For a forward
/// operator, its backward one comes last.
std::vector<SliceIndex> effectsOf(const Trace& trace, SliceIndex slice);
/// The forward operator of the backward one that `slice` is or lies in, or kNoSlice.
SliceIndex forwardOf(const Trace& trace, SliceIndex slice);

}  // namespace tb
