#include "core/measure/facts/planned_memory.h"

#include <cmath>

#include "core/settings/study/rank_rules.h"
#include "core/sharding/memory.h"

namespace tb {
namespace {

/// The dtype's element size in bytes; 0 if the setting names no dtype.
int bytesOf(const Value& dtype) {
  return dtype.text().ends_with("float16") ? 2 : dtype.text() == "float32" ? 4 : 0;
}

}  // namespace

std::optional<std::int64_t> plannedMemory(const ModelInfo& model, const Settings& settings,
                                          const Conditions& conditions) {
  if (rankCount(conditions) == 1 || model.parameters.empty()) return std::nullopt;
  const sharding::Step step{.training = conditions.training(),
                            .batchSize = model.batchSize.value_or(1),
                            .weightBytes = bytesOf(settings[keys::precision::weights]),
                            .computeBytes = bytesOf(settings[keys::precision::autocast])};
  const sharding::TorchMesh mesh{axisSize(settings, "dp"), axisSize(settings, "fsdp"), axisSize(settings, "tp")};
  return std::llround(sharding::torchMemory(model, step, mesh).total());
}

}  // namespace tb
