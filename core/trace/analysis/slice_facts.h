#pragma once

#include <string>
#include <vector>

#include "core/trace/store/trace.h"

namespace tb {

struct SliceFact {
  enum class Topic { Time, Origin, Argument, Code };

  Topic topic;
  std::string name;
  std::string value;
  SliceIndex slice = kNoSlice;  // the slice that the value refers to, if any
};

/// Lists a slice's details: its times from `origin`, launch, operator, shapes, module, source line and arguments. It
/// may scan all GPU activities, so call it on a click rather than a hover.
std::vector<SliceFact> factsAbout(const Trace& trace, SliceIndex slice, Nanoseconds origin = 0);

}  // namespace tb
