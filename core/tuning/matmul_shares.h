#pragma once

#include <map>
#include <string>

#include "core/base/text.h"
#include "core/document/value.h"

namespace tb {

inline constexpr const char* kUnknownDtype = "unknown";

/// How the time in matrix products and convolutions divides among dtypes, from each kernel's total. Null if none ran.
Value matmulShares(const std::map<std::string, double>& kernelUs);
Words knownDtypes(const Value& shares);

}  // namespace tb
