#pragma once

#include <cstdint>
#include <optional>

#include "core/targets/export_plan.h"

namespace tb {

/// A device mesh as one size for each kind of parallelism, for frameworks that take sizes instead of a mesh.
struct ParallelSizes {
  std::optional<std::int64_t> dp = 1;  // dp and fsdp are empty for -1 with an unknown device count
  std::optional<std::int64_t> fsdp = 1;
  std::int64_t ep = 1;
  std::int64_t tp = 1;
  std::int64_t sp = 1;

  /// The sizes of the plan's mesh. Empty for the default mesh, which leaves the job's sizes alone, and for a mesh that
  /// sizes cannot express, which is recorded as unsupported.
  static std::optional<ParallelSizes> of(ExportPlan& plan);
  /// Records the mesh's keys as translated.
  static void note(ExportPlan& plan, const std::string& detail);
};

/// The inverse of exporting: recovers the mesh and device count from a job's parallel sizes, if it has any.
void recallParallelSizes(const Value& root, Settings& settings, Assumptions& assumptions);

namespace automodel {
void planParallelSizes(ExportPlan& plan);
}
namespace megatron {
void planParallelSizes(ExportPlan& plan);
}

}  // namespace tb
