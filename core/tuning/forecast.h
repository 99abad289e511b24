#pragma once

#include <string>

#include "core/results/result.h"
#include "core/tuning/runner.h"

namespace tb {

/// What the pending candidates will need in time, memory and disk, in a few sentences.
std::string forecast(const RunResult& result, const Sizing& sizing, bool onGpu);

}  // namespace tb
