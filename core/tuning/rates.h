#pragma once

#include "core/results/result.h"

namespace tb {

/// The maker's dense peak in FLOP/s, for "bfloat16", "float16", "tf32" or "float32". Empty for a device not listed.
std::optional<double> peakFlops(std::string_view deviceName, std::string_view dtype);

/// Throughput, tokens a second and FLOP utilisation, from the median step.
void addRates(CandidateResult& candidate, const RunResult& result);

}  // namespace tb
