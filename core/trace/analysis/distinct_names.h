#pragma once

#include <string>
#include <vector>

#include "core/trace/analysis/totals.h"

namespace tb {

/// The kernels' short names, in their order, with what tells them apart added to those that would be equal:
/// "elementwise_kernel<MulFunctor> · bf16".
std::vector<std::string> distinctShortNames(const std::vector<Total>& kernels);

}  // namespace tb
