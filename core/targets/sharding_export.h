#pragma once

#include <string>

#include "core/model/model_source.h"
#include "core/sharding/plan.h"
#include "core/targets/target.h"

namespace tb {

/// The targets that a sharding plan can be exported to, in the order in which they are offered.
std::vector<const Target*> shardingTargets();

/// Whether the target takes a plan's rules and dtypes for EasyDeL, so that the plan must be for it.
bool needsEasyDelPlan(const Target& target);

/// The name by which another framework loads the model; empty unless it is a Hub id or a folder.
std::string loadableName(const ModelSource& model);

struct PlanExport {
  std::string text;
  Words notes;  // how the framework will differ from the plan
};

/// Exports a sharding plan to one of shardingTargets(). A `file` ending in .json or .sh selects that format. `model` is
/// what the job loads, and may be empty. Throws Error if the plan has errors, or the target cannot take it.
PlanExport exportPlan(const sharding::Plan& plan, const Target& target, const std::string& model,
                      const std::string& file = {});

}  // namespace tb
