#pragma once

#include <optional>
#include <unordered_map>

#include "core/base/text.h"
#include "core/trace/nesting.h"

namespace tb {

/// Says which operators, modules, Python frames or ranges GPU work belongs to. It is quickest in order of time. Both
/// lists have the innermost first, and last until the next call.
class OwnerFinder {
 public:
  OwnerFinder(const Trace& trace, SliceKind kind);

  /// Those around the launch of an activity, or around a slice of a thread. The backward pass belongs to the modules
  /// and frames of the forward pass, and to the ranges of the thread that waits for it.
  const std::vector<SliceIndex>& launchedIn(SliceIndex slice);
  /// Those that the activity's own arguments name, as our collector writes them: for when no range is around it.
  const Words& namedOn(SliceIndex activity);

 private:
  struct Thread {
    const Track* track = nullptr;  // of the wanted kind
    const Track* main = nullptr;   // that of the process's first thread, if this one runs the backward pass
    std::optional<Enclosure> own = {};
    std::optional<Enclosure> ofMain = {};
  };

  Thread& threadOf(SliceIndex slice);
  void addAround(SliceIndex slice);
  void addChain(SliceIndex innermost);

  const Trace& trace_;
  SliceKind kind_;
  bool hasTracks_;
  std::vector<std::optional<Thread>> threads_;  // by the index of any of their tracks
  std::vector<SliceIndex> owners_;
  std::unordered_map<StringId, Words> named_;  // by arguments
};

}  // namespace tb
