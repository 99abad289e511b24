#pragma once

#include <string>
#include <vector>

#include "core/trace/trace.h"

namespace tb {

struct SliceFact {
  enum class Topic { Time, Origin, Argument };

  Topic topic;
  std::string name;
  std::string value;
  SliceIndex slice = kNoSlice;  // the one that the value names
};

/// What there is to know about one slice: its times, counted from `origin`; its launch, operator, shapes, module and
/// source line; and its arguments. It may go through all GPU activities, so it is for a click rather than a hover.
std::vector<SliceFact> factsAbout(const Trace& trace, SliceIndex slice, Nanoseconds origin = 0);

}  // namespace tb
