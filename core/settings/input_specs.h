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
/// The shortest form of the samples; null if they change nothing.
Value inputsValue(const InputSamples& samples);

/// Whether no entry has a name, as for an exported model.
bool arePositional(const Value& inputs);
/// A sentence on the first thing that is wrong with the value's form, if any is.
std::optional<std::string> problemWithInputs(const Value& inputs);

/// Reads "8 × 128", "8x128", "[8, 128]" or "scalar".
std::optional<Value> parseShape(std::string_view text);

}  // namespace tb
