#pragma once

#include <map>
#include <string>

#include "core/base/text.h"
#include "core/document/value.h"

namespace tb {

inline constexpr const char* kUnknownDtype = "unknown";

/// Each dtype's share of the time in matmul and convolution kernels, from per-kernel totals. Null if none ran.
Value matmulShares(const std::map<std::string, double>& kernelUs);
Words knownDtypes(const Value& shares);

}  // namespace tb
