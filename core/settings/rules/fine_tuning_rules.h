#pragma once

#include <optional>

#include "core/document/diagnostic.h"
#include "core/model/model_source.h"
#include "core/settings/schema/field_values.h"

namespace tb {

/// Checks the workload's adapter, frozen parameters, padding and update. The diagnostics have no spans yet.
Diagnostics checkFineTuning(const std::optional<ModelSource>& model, const Conditions& conditions);

/// Whether the rest of the workload lets a field have an effect: accumulation takes training, for one.
bool isInPlay(const Field& field, const Conditions& conditions);

}  // namespace tb
