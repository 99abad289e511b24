#pragma once

#include <map>
#include <string>

#include "core/trace/store/trace.h"

namespace tb {

/// Each module's share of the steps, by its path: of the GPU's work if there is any, and otherwise of the host's time.
std::map<std::string, double> moduleShares(const Trace& trace);

}  // namespace tb
