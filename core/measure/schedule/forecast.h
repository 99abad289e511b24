#pragma once

#include <string>

#include "core/measure/facts/runner.h"
#include "core/results/result.h"

namespace tb {

/// Estimates the time, memory and disk that the pending candidates need, as a few sentences for the user.
std::string forecast(const RunResult& result, const Sizing& sizing, bool onGpu);

}  // namespace tb
