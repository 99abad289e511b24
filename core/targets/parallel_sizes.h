#pragma once

#include <cstdint>
#include <optional>

#include "core/targets/plan.h"

namespace tb {

/// A mesh, for a framework that has a number for each kind of parallelism in place of one.
struct ParallelSizes {
  std::optional<std::int64_t> dp = 1;  // these two are unknown if they are -1 and so are the devices
  std::optional<std::int64_t> fsdp = 1;
  std::int64_t ep = 1;
  std::int64_t tp = 1;
  std::int64_t sp = 1;

  /// Nothing if the mesh is the default, which leaves a job's own sizes alone; or if it cannot be put so, which is
  /// noted.
  static std::optional<ParallelSizes> of(Plan& plan);
  /// Notes the mesh's keys as translated.
  static void note(Plan& plan, const std::string& detail);
};

/// Sets the mesh and the devices for which an export would write this job's sizes, if it has any.
void recallParallelSizes(const Value& root, Settings& settings, Outlook& outlook);

namespace automodel {
void planParallelSizes(Plan& plan);
}
namespace megatron {
void planParallelSizes(Plan& plan);
}

}  // namespace tb
