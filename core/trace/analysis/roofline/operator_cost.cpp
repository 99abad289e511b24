#include "core/trace/analysis/roofline/operator_cost.h"

#include <cmath>
#include <functional>
#include <map>

#include "core/base/text.h"
#include "core/trace/store/classify.h"

namespace tb {
namespace {

using Inputs = std::vector<OperatorInput>;
using CostRule = std::function<OperatorCost(const Inputs&)>;

std::optional<double> bytesOf(const OperatorInput& like, double elements) {
  const auto size = bytesOfDtype(like.dtype);
  return size ? std::optional(*size * elements) : std::nullopt;
}

double storedBytes(const OperatorInput& input) {
  return bytesOf(input, input.storedElements()).value_or(0);
}

/// [B,] M×K by [B,] K×N, after a bias if `first` is 1. A vector has N = 1.
OperatorCost productCost(const Inputs& inputs, std::size_t first, bool keepsDtype) {
  if (inputs.size() < first + 2) return {};
  const OperatorInput& left = inputs[first];
  const OperatorInput& right = inputs[first + 1];
  if (left.sizes.size() < 2 || right.sizes.empty() || left.sizes.back() == 0) return {};
  const double columns = right.sizes.size() > 1 ? right.sizes.back() : 1;
  const double result = left.elements() / left.sizes.back() * columns;
  const double operands = left.storedElements() + right.storedElements() + (first > 0 ? inputs[0].storedElements() : 0);
  return {2 * left.elements() * columns, keepsDtype ? bytesOf(left, operands + result) : std::nullopt};
}

/// The multiplications and additions of a forward convolution.
double convolutionFlops(const OperatorInput& input, const OperatorInput& weight, double outputs, bool transposed) {
  return 2 * (transposed ? input.elements() : outputs) * weight.elements() / std::max(1.0, weight.sizes[0]);
}

OperatorCost convolutionCost(const Inputs& inputs) {
  enum { kInput, kWeight, kBias, kStride, kPadding, kDilation, kTransposed, kOutputPadding, kGroups };
  if (inputs.size() <= kGroups) return {};
  const std::vector<double>& in = inputs[kInput].sizes;
  const std::vector<double>& kernel = inputs[kWeight].sizes;
  if (in.size() < 3 || kernel.size() != in.size()) return {};
  // One value stands for every axis. An unrecorded one makes the result NaN.
  const auto along = [&](std::size_t position, std::size_t axis) {
    const std::vector<double> values = inputs[position].numbers();
    return values.empty() ? std::nan("") : values[std::min(axis, values.size() - 1)];
  };
  if (std::isnan(along(kTransposed, 0))) return {};
  const bool transposed = along(kTransposed, 0) != 0;
  double outputs = in[0] * (transposed ? kernel[1] * along(kGroups, 0) : kernel[0]);
  for (std::size_t axis = 0; axis + 2 < in.size(); ++axis) {
    const double reach = along(kDilation, axis) * (kernel[axis + 2] - 1) + 1 - 2 * along(kPadding, axis);
    outputs *= transposed ? (in[axis + 2] - 1) * along(kStride, axis) + reach + along(kOutputPadding, axis)
                          : std::floor((in[axis + 2] - reach) / along(kStride, axis)) + 1;
  }
  const double bias = inputs[kBias].sizes.empty() ? 0 : inputs[kBias].elements();
  return {convolutionFlops(inputs[kInput], inputs[kWeight], outputs, transposed),
          bytesOf(inputs[kInput], inputs[kInput].elements() + inputs[kWeight].elements() + bias + outputs)};
}

OperatorCost convolutionBackwardCost(const Inputs& inputs) {
  enum { kGradient, kInput, kWeight, kTransposed = 7, kMask = 10 };
  if (inputs.size() <= kMask || inputs[kWeight].sizes.empty()) return {};
  const std::vector<double> mask = inputs[kMask].numbers();
  const std::vector<double> transposed = inputs[kTransposed].numbers();
  if (mask.size() < 2 || transposed.empty()) return {};
  const double gradients = mask[0] + mask[1];
  const double outputs = inputs[kGradient].elements();
  return {gradients * convolutionFlops(inputs[kInput], inputs[kWeight], outputs, transposed[0] != 0),
          bytesOf(inputs[kGradient], outputs + gradients * (inputs[kInput].elements() + inputs[kWeight].elements()))};
}

OperatorCost attentionCost(const Inputs& inputs, bool backward, std::size_t causalAt) {
  const std::size_t first = backward ? 1 : 0;
  if (inputs.size() < first + 3) return {};
  const OperatorInput &query = inputs[first], &key = inputs[first + 1], &value = inputs[first + 2];
  if (query.sizes.size() != 4 || key.sizes.size() != 4 || value.sizes.size() != 4) return {};
  const double rows = query.sizes[0] * query.sizes[1] * query.sizes[2];
  const double elements = query.elements() + key.elements() + value.elements() + rows * value.sizes[3];
  OperatorCost cost{{}, bytesOf(query, backward ? 2 * elements : elements)};
  const std::vector<double> causal = causalAt < inputs.size() ? inputs[causalAt].numbers() : std::vector<double>();
  // Between unequal lengths the mask's alignment decides, and that is not recorded.
  if (causal.empty() || (causal[0] != 0 && query.sizes[2] != key.sizes[2])) return cost;
  const double width = backward ? 3 * query.sizes[3] + 2 * value.sizes[3] : query.sizes[3] + value.sizes[3];
  cost.flops = (causal[0] != 0 ? 1 : 2) * rows * key.sizes[2] * width;
  return cost;
}

/// For norms and softmax, which pass over tensors of the first input's size.
OperatorCost passesCost(const Inputs& inputs, double passes) {
  return inputs.empty() ? OperatorCost() : OperatorCost{{}, bytesOf(inputs[0], passes * inputs[0].elements())};
}

OperatorCost reductionCost(const Inputs& inputs) {
  if (inputs.empty() || inputs[0].sizes.empty()) return {};
  std::vector<double> kept = inputs[0].sizes;
  const auto rank = static_cast<double>(kept.size());
  // The overload that reduces everything has only a dtype after its tensor.
  const std::vector<double> axes = inputs.size() > 2 ? inputs[1].numbers() : std::vector<double>();
  if (inputs.size() > 2 && axes.empty() && inputs[1].value != "[]") return {inputs[0].elements()};
  if (axes.empty()) kept.clear();
  for (const double axis : axes) {
    if (axis < -rank || axis >= rank) return {};
    kept[static_cast<std::size_t>(axis < 0 ? axis + rank : axis)] = 1;
  }
  const double results = OperatorInput{kept, {}, {}, {}}.elements();
  return {inputs[0].elements(), bytesOf(inputs[0], inputs[0].storedElements() + results)};
}

OperatorCost copyCost(const Inputs& inputs) {
  if (inputs.size() < 2 || inputs[0].dtype.empty() || inputs[1].dtype.empty()) return {};
  return {0, storedBytes(inputs[0]) + storedBytes(inputs[1])};
}

bool isInductors(std::string_view name) {
  return name.starts_with("triton_") || name.starts_with("cpp_fused");
}

/// Inductor lists a kernel's results among its inputs.
OperatorCost fusedCost(const Inputs& inputs) {
  double bytes = 0;
  for (const OperatorInput& input : inputs) {
    if (input.dtype.empty() && !input.sizes.empty()) return {};
    bytes += storedBytes(input);
  }
  return bytes > 0 ? OperatorCost{{}, bytes} : OperatorCost();
}

OperatorCost elementwiseCost(std::string_view name, const Inputs& inputs, std::size_t operands) {
  if (inputs.empty()) return {};
  OperatorInput result;
  double bytes = 0;
  // Floating types outrank whole ones, and wider ones narrower.
  const auto rankOf = [](std::string_view dtype) { return std::pair(contains(dtype, "float"), bytesOfDtype(dtype)); };
  for (std::size_t at = 0; at < std::min(operands, inputs.size()); ++at) {
    const OperatorInput& input = inputs[at];
    if (input.sizes.empty() && at > 0) continue;  // a number, which neither moves nor decides the type
    if (result.sizes.size() < input.sizes.size()) {
      if (result.sizes.empty()) result.dtype = {};
      result.sizes.insert(result.sizes.begin(), input.sizes.size() - result.sizes.size(), 1);
    }
    std::transform(input.sizes.rbegin(), input.sizes.rend(), result.sizes.rbegin(), result.sizes.rbegin(),
                   [](double own, double other) { return own == 1 ? other : own; });
    result.dtype = std::max(result.dtype, input.dtype, [&](auto a, auto b) { return rankOf(a) < rankOf(b); });
    bytes += storedBytes(input);
  }
  static const Words kComparisons{"aten::eq", "aten::ne", "aten::lt",   "aten::le",
                                  "aten::gt", "aten::ge", "aten::isnan"};
  if (result.dtype.empty()) return {result.elements()};
  if (name.ends_with('_')) {
    result.dtype = inputs[0].dtype;
  } else if (inputs.size() > operands && !inputs.back().dtype.empty()) {  // out=
    result.dtype = inputs.back().dtype;
  } else if (contains(kComparisons, name) || name.starts_with("aten::logical_")) {
    result.dtype = "bool";
  }
  if (name == "aten::fill_" || name == "aten::zero_") return {0, storedBytes(result)};
  return {result.elements(), bytes + storedBytes(result)};
}

const std::map<std::string, CostRule, std::less<>>& costRules() {
  static const auto kRules = [] {
    std::map<std::string, CostRule, std::less<>> rules;
    const auto add = [&](const Words& names, const CostRule& rule) {
      for (const std::string& name : names) rules["aten::" + name] = rule;
    };
    add({"mm", "bmm"}, [](const Inputs& in) { return productCost(in, 0, true); });
    add({"addmm", "addmm_", "baddbmm", "baddbmm_", "addmv", "addmv_", "_addmm_activation"},
        [](const Inputs& in) { return productCost(in, 1, true); });
    add({"_scaled_mm", "_int_mm"}, [](const Inputs& in) { return productCost(in, 0, false); });
    add({"convolution"}, convolutionCost);
    add({"convolution_backward"}, convolutionBackwardCost);
    // With the positions of is_causal, forward and backward.
    const std::tuple<std::string, std::size_t, std::size_t> attentions[] = {{"flash_attention", 4, 11},
                                                                            {"flash_attention_for_cpu", 4, 7},
                                                                            {"efficient_attention", 6, 11},
                                                                            {"cudnn_attention", 6, 14}};
    for (const auto& [kind, forward, backward] : attentions) {
      const std::string name = "_scaled_dot_product_" + kind;
      add({name}, [at = forward](const Inputs& in) { return attentionCost(in, false, at); });
      add({name + "_backward"}, [at = backward](const Inputs& in) { return attentionCost(in, true, at); });
    }
    for (const std::string norm : {"native_layer_norm", "native_group_norm", "native_batch_norm", "cudnn_batch_norm",
                                   "miopen_batch_norm", "_fused_rms_norm", "_softmax", "_log_softmax"}) {
      add({norm}, [](const Inputs& in) { return passesCost(in, 2); });
      add({norm + "_backward", norm + "_backward_data"}, [](const Inputs& in) { return passesCost(in, 3); });
    }
    add({"sum", "mean"}, reductionCost);
    add({"copy_"}, copyCost);
    return rules;
  }();
  return kRules;
}

}  // namespace

bool hasCostRule(std::string_view name) {
  return costRules().contains(name) || isInductors(name) || elementwiseOperands(name);
}

OperatorCost costOf(std::string_view name, const Inputs& inputs) {
  OperatorCost cost;
  if (const auto rule = costRules().find(name); rule != costRules().end()) {
    cost = rule->second(inputs);
  } else if (const auto operands = elementwiseOperands(name)) {
    cost = elementwiseCost(name, inputs, *operands);
  } else if (isInductors(name)) {
    cost = fusedCost(inputs);
  }
  for (std::optional<double>* figure : {&cost.flops, &cost.bytes}) {
    if (*figure && (!std::isfinite(**figure) || **figure < 0)) figure->reset();
  }
  return cost;
}

}  // namespace tb
