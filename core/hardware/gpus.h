#pragma once

#include <string_view>
#include <vector>

#include "core/hardware/capabilities.h"

namespace tb {

/// GPUs that settings can be checked for when none is present, oldest first. Their memory is the maker's figure in
/// units of 10^9 bytes, which is a little less than the driver reports.
const std::vector<Gpu>& knownGpus();

/// Looks up a GPU by its name in knownGpus() or by compute capability: "H100", "9.0", "sm_90". Throws Error.
Gpu findGpu(std::string_view name);

/// Names a GPU for a message: "H100 (compute capability 9.0)".
std::string describe(const Gpu& gpu);

}  // namespace tb
