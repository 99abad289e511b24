#pragma once

#include "core/sharding/model.h"

namespace tb::sharding {

/// Marks the weights that tensor parallelism splits. `plan` is what the runner made of the model's tp_plan; without
/// one, as for a list of shapes, the usual plan of a decoder is assumed.
void applyTensorPlan(Model& model, const Value& plan);

}  // namespace tb::sharding
