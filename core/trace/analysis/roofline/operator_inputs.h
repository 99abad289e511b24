#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tb {

/// One input of an operator, as far as `record_shapes` recorded it.
struct OperatorInput {
  std::vector<double> sizes;  // doubles, since their products may pass 2^63
  std::vector<double> strides;
  std::string_view dtype;  // "bfloat16"; empty unless it is a tensor of a known type
  std::string value;       // a scalar's or a list's text: "True", "[2, 2]"

  double elements() const;
  /// The elements in memory, where a broadcast dimension counts once.
  double storedElements() const;
  /// The numbers in `value`, with 1 for True and 0 for False.
  std::vector<double> numbers() const;
};

/// The inputs in a slice's arguments; empty if their shapes were not recorded.
std::vector<OperatorInput> inputsIn(std::string_view arguments);
/// The recorded shapes on one line, without the scalars at the end: "[[8, 64], [64, 32]]". Empty if there are none.
std::string shapesIn(std::string_view arguments);

/// The name of a dtype that the profiler spells as "c10::BFloat16" or "BFloat16"; empty for any other text.
std::string_view dtypeNamed(std::string_view spelling);
std::optional<double> bytesOfDtype(std::string_view dtype);

}  // namespace tb
