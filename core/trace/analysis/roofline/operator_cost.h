#pragma once

#include "core/trace/analysis/roofline/operator_inputs.h"

namespace tb {

/// What one call must do at the least. Each figure is empty unless the trace records all that it depends on.
struct OperatorCost {
  std::optional<double> flops = {};
  std::optional<double> bytes = {};  // operands and results, each once
};

/// Whether costOf() has a rule for the operator. Only one level of each family has: `addmm`, and not `linear`.
bool hasCostRule(std::string_view name);
OperatorCost costOf(std::string_view name, const std::vector<OperatorInput>& inputs);

}  // namespace tb
