#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/document/diagnostic.h"
#include "core/model/model_source.h"
#include "core/settings/field_values.h"

namespace tb {

/// Of the error that a model which is only weights gets. Such a model can still be inspected.
inline constexpr std::string_view kOnlyWeightsCode = "only_weights";

/// Whether the workload's weights, layers, inputs and loss suit the model. The diagnostics have no positions yet.
Diagnostics checkModelWorkload(const std::optional<ModelSource>& model, const Conditions& conditions);

/// Reads the headers of the local safetensors that loading would use, and throws Error if one is damaged. Shards that
/// are absent matter only `toRun`. Too slow for each keystroke, which is why it is no rule.
void checkWeightFiles(const ModelSource& model, const Conditions& conditions, bool toRun);

/// "random weights, cut to 2 layers": how what is measured falls short of the real model. Empty if it does not.
std::string standInLabel(const Conditions& conditions);

}  // namespace tb
