#include "core/trace/analysis/roofline/operator_inputs.h"

#include <numeric>

#include "core/base/text.h"
#include "core/document/json.h"
#include "core/trace/store/arguments.h"

namespace tb {
namespace {

struct Dtype {
  std::string_view name;
  double bytes;
  std::string_view inCpp;         // as operators have it
  std::string_view asScalarType;  // as collectives have it
};

constexpr Dtype kDtypes[] = {{"float32", 4, "float", "Float"},
                             {"bfloat16", 2, "c10::BFloat16", "BFloat16"},
                             {"float16", 2, "c10::Half", "Half"},
                             {"float64", 8, "double", "Double"},
                             {"float8_e4m3fn", 1, "c10::Float8_e4m3fn", "Float8_e4m3fn"},
                             {"float8_e4m3fnuz", 1, "c10::Float8_e4m3fnuz", "Float8_e4m3fnuz"},
                             {"float8_e5m2", 1, "c10::Float8_e5m2", "Float8_e5m2"},
                             {"float8_e5m2fnuz", 1, "c10::Float8_e5m2fnuz", "Float8_e5m2fnuz"},
                             {"int64", 8, "long int", "Long"},
                             {"int64", 8, "long", "Long"},
                             {"int32", 4, "int", "Int"},
                             {"int16", 2, "short int", "Short"},
                             {"int8", 1, "signed char", "Char"},
                             {"uint8", 1, "unsigned char", "Byte"},
                             {"bool", 1, "bool", "Bool"}};

Value listArgument(std::string_view arguments, std::string_view key) {
  constexpr std::size_t kLongest = 1 << 16;  // only lists of thousands of tensors are longer
  const std::string_view text = findArgument(arguments, key);
  return text.empty() || text.size() > kLongest ? Value() : parseJson(text).value_or(Value());
}

Value dimsArgument(std::string_view arguments) {
  Value dims = listArgument(arguments, "Input Dims");
  return dims.isList() ? dims : listArgument(arguments, "Input dims");
}

/// Empty unless all are counts, as those of a list of tensors are not.
std::vector<double> countsIn(const Value& list) {
  std::vector<double> counts;
  for (const Value& item : list.items()) {
    if (!(item.integer() >= 0)) return {};
    counts.push_back(*item.number());
  }
  return counts;
}

std::string shapeText(const Value& value) {
  if (!value.isList()) return toJsonLine(value);
  Words items;
  for (const Value& item : value.items()) items.push_back(shapeText(item));
  return "[" + join(items, ", ") + "]";
}

}  // namespace

double OperatorInput::elements() const {
  return std::accumulate(sizes.begin(), sizes.end(), 1.0, std::multiplies());
}

double OperatorInput::storedElements() const {
  if (strides.size() != sizes.size()) return elements();
  double stored = 1;
  for (std::size_t axis = 0; axis < sizes.size(); ++axis)
    stored *= strides[axis] == 0 ? std::min(1.0, sizes[axis]) : sizes[axis];
  return stored;
}

std::vector<double> OperatorInput::numbers() const {
  const Value parsed = parseJson(lowered(value)).value_or(Value());
  std::vector<double> all;
  for (const Value& item : parsed.isList() ? parsed.items() : Value::List{parsed}) {
    if (!item.isFlag() && !item.number()) return {};
    all.push_back(item.number().value_or(item.isTrue() ? 1 : 0));
  }
  return all;
}

std::vector<OperatorInput> inputsIn(std::string_view arguments) {
  const Value dims = dimsArgument(arguments);
  const Value strides = listArgument(arguments, "Input Strides");
  const Words types = listArgument(arguments, "Input type").texts();
  const Words values = listArgument(arguments, "Concrete Inputs").texts();
  std::vector<OperatorInput> inputs(dims.items().size());
  for (std::size_t at = 0; at < inputs.size(); ++at) {
    inputs[at].sizes = countsIn(dims.items()[at]);
    if (at < strides.items().size()) inputs[at].strides = countsIn(strides.items()[at]);
    // "Int" is a number that is no tensor.
    if (at < types.size() && types[at] != "Int" && inputs[at].sizes.size() == dims.items()[at].items().size())
      inputs[at].dtype = dtypeNamed(types[at]);
    if (at < values.size()) inputs[at].value = values[at];
  }
  return inputs;
}

std::string shapesIn(std::string_view arguments) {
  Value::List dims = dimsArgument(arguments).items();
  while (dims.size() > 1 && dims.back().items().empty()) dims.pop_back();
  return dims.empty() ? "" : shapeText(dims);
}

std::string_view dtypeNamed(std::string_view spelling) {
  const auto* found = std::ranges::find_if(
      kDtypes, [&](const Dtype& one) { return one.inCpp == spelling || one.asScalarType == spelling; });
  return found != std::end(kDtypes) ? found->name : "";
}

std::optional<double> bytesOfDtype(std::string_view dtype) {
  const auto* found = std::ranges::find(kDtypes, dtype, &Dtype::name);
  return found != std::end(kDtypes) ? std::optional(found->bytes) : std::nullopt;
}

}  // namespace tb
