#pragma once

#include <cstdint>
#include <optional>

#include "core/model/model_info.h"
#include "core/settings/schema/field_values.h"

namespace tb {

/// The sharding planner's memory estimate for one rank, in bytes. `model` is unsharded, with the global batch.
/// Empty for a study of one rank, and for a model whose parameters are not known.
std::optional<std::int64_t> plannedMemory(const ModelInfo& model, const Settings& settings,
                                          const Conditions& conditions);

}  // namespace tb
