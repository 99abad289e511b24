#pragma once

#include <string>

#include "core/model/model_source.h"
#include "core/sharding/plan.h"

namespace tb {

/// "easydel", "python", "megatron", "automodel" and "tunebench".
const Words& planTargets();

/// What another framework would load it by; empty unless it is a Hub id or a folder.
std::string loadableName(const ModelSource& model);

struct PlanExport {
  std::string text;
  Words notes;  // how the framework will differ from the plan
};

/// A sharding plan for one of planTargets(). A `file` name that ends in .json or .sh chooses that format. `model` is
/// what the job loads, and may be empty. Throws Error if the plan has errors, or the target cannot take it.
PlanExport exportPlan(const sharding::Plan& plan, std::string_view target, const std::string& model,
                      const std::string& file = {});

}  // namespace tb
