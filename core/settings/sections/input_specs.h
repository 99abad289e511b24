#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/document/value.h"

namespace tb {

// workload.inputs is a list of entries such as {name: x, shape: [8, 128], dtype: int64, low: 0, high: 1000}, or a list
// of such lists, one for each sample.

using InputSamples = std::vector<Value::List>;

InputSamples inputSamples(const Value& inputs);
/// Converts samples to the shortest value of workload.inputs; null if all are empty.
Value inputsValue(const InputSamples& samples);

/// Whether no entry has a name, as for an exported model.
bool arePositional(const Value& inputs);
/// A message about the first structural error in workload.inputs, if there is one.
std::optional<std::string> problemWithInputs(const Value& inputs);

/// Parses a shape: "8 × 128", "8x128", "[8, 128]" or "scalar".
std::optional<Value> parseShape(std::string_view text);

}  // namespace tb
