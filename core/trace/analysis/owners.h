#pragma once

#include <optional>
#include <set>
#include <unordered_map>

#include "core/base/text.h"
#include "core/trace/store/nesting.h"

namespace tb {

/// Ranges that only overlap can form a chain as long as their track, so no more than this many are followed.
inline constexpr std::size_t kDeepestOwner = 512;

/// Finds the operators, modules, Python frames or ranges that GPU work belongs to. Queries are fastest in time order.
/// Both methods return the innermost first, in a list that is valid until the next call.
class OwnerFinder {
 public:
  OwnerFinder(const Trace& trace, SliceKind kind);

  /// The owners that enclose an activity's launch, or a host slice. The backward pass belongs to the modules and frames
  /// of the forward pass, and to the ranges of the thread that waits for it.
  const std::vector<SliceIndex>& launchedIn(SliceIndex slice);
  /// The owners that our collector named in the activity's arguments, for when no range encloses its launch.
  const Words& namedOn(SliceIndex activity);

 private:
  struct Thread {
    const Track* track = nullptr;  // of the wanted kind
    const Track* main = nullptr;   // that of the process's first thread, if this one runs the backward pass
    std::optional<EnclosingSliceFinder> own = {};
    std::optional<EnclosingSliceFinder> ofMain = {};
  };

  Thread& threadOf(SliceIndex slice);
  const Track* rangesSharingStream(const Track& calls);
  void addAround(SliceIndex slice);
  void addChain(SliceIndex innermost);

  const Trace& trace_;
  SliceKind kind_;
  bool hasTracks_;
  std::vector<std::optional<Thread>> threads_;                                // by the index of any of their tracks
  std::optional<std::set<std::pair<std::size_t, std::size_t>>> streamUsers_;  // tracks of kernels and of their launches
  std::vector<SliceIndex> owners_;
  std::unordered_map<StringId, Words> named_;  // by arguments
};

}  // namespace tb
