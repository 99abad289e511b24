#pragma once

#include "profiling/collector/offline/recording.h"

namespace tb::collector {

/// Where some GPU work came from. A graph's kernels all share the launch of their replay.
struct Launch {
  const ApiCall* call = nullptr;
  std::string_view op;  // the innermost one open on the calling thread; these two may be empty
  std::string_view module;
};

/// Maps correlation ids to launches. A backward launch takes its forward operator's module, by sequence number.
std::unordered_map<std::uint32_t, Launch> linkLaunches(const Recording& recording);

}  // namespace tb::collector
