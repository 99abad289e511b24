#include "core/measure/facts/planned_memory.h"

#include <cmath>

#include "core/settings/study/rank_rules.h"
#include "core/sharding/estimate.h"

namespace tb {

std::optional<std::int64_t> plannedMemory(const ModelInfo& model, const Settings& settings,
                                          const Conditions& conditions) {
  if (rankCount(conditions) == 1 || model.parameters.empty()) return std::nullopt;
  sharding::Model held = sharding::Model::of(model, sharding::Framework::PyTorch);
  held.generates = false;  // a measured step keeps no keys and values
  // The sizes are those that the runner chose, where the study leaves them open.
  held.sequenceLength = sharding::sampleLengthOf(model);
  const sharding::Step step = sharding::workloadStep(held, settings, conditions, model.batchSize.value_or(1));
  const Words names{"dp", "fsdp", "tp"};
  sharding::Sizes dims;
  for (const std::string& name : names) dims.push_back(axisSize(settings, name));
  const auto axes = sharding::torchAxes(held.weights, names);
  return std::llround(sharding::Estimator(held, names, axes, {}, step).estimate(dims, {1, 1, 1}).memory.total());
}

}  // namespace tb
