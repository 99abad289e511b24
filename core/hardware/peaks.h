#pragma once

#include <optional>
#include <string_view>

namespace tb {

// The makers' figures. Each is empty for a device that is not listed.

/// The dense peak in FLOP/s, for "bfloat16", "float16", "tf32", "float32" or a "float8".
std::optional<double> peakFlops(std::string_view deviceName, std::string_view dtype);
/// The memory's bandwidth in bytes a second.
std::optional<double> peakBandwidth(std::string_view deviceName);

}  // namespace tb
