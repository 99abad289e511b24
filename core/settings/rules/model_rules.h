#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/document/diagnostic.h"
#include "core/model/model_source.h"
#include "core/settings/schema/field_values.h"

namespace tb {

/// The error code for a model that is only weights. Such a model can still be inspected.
inline constexpr std::string_view kOnlyWeightsCode = "only_weights";

/// Checks that the workload's weights, layers, inputs and loss suit the model. The diagnostics have no spans yet.
Diagnostics checkModelWorkload(const std::optional<ModelSource>& model, const Conditions& conditions);

/// Whether a setting or a study's field can have an effect on a command, or on a model.
bool appliesTo(const Field& field, bool isCommand);

/// Reads the headers of the local safetensors that loading would use, and throws Error if one is damaged. The model's
/// own shards may be missing unless `toRun`. It is separate from the rules, being too slow for each keystroke.
void checkWeightFiles(const ModelSource& model, const Conditions& conditions, bool toRun);

/// How the measured model differs from the real one: "random weights, cut to 2 layers". Empty if it does not.
std::string modelReductionLabel(const Conditions& conditions);

}  // namespace tb
