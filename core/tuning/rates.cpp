#include "core/tuning/rates.h"

#include "core/settings/rank_rules.h"

namespace tb {
namespace {

/// In TFLOP/s, without sparsity; 0 where the device has no such mode, or its figure is not known.
struct Peak {
  std::string_view name;
  double half;
  double tf32;
  double float32;
};

// The first whose name is in the device's counts.
constexpr Peak kPeaks[] = {
    {"H100 PCIe", 756, 378, 51}, {"H100 NVL", 835, 417, 60},    {"H100 80GB HBM3", 989, 495, 67},
    {"H200 NVL", 835, 417, 60},  {"NVIDIA H200", 989, 495, 67}, {"NVIDIA B200", 2250, 1100, 0},
    {"A100", 312, 156, 19.5},    {"L40S", 362, 183, 91.6},      {"V100-SXM2", 125, 0, 15.7},
    {"Tesla T4", 65, 0, 8.1},
};

/// Each dtype's peak, by the time spent in it. Empty unless that is known for most of the time.
std::optional<double> meanPeak(const Ran& ran, std::string_view deviceName) {
  Value shares = ran.matmulShares;
  if (!shares.isMap() && ran.matmulDtypes && ran.matmulDtypes->size() == 1) shares.set(ran.matmulDtypes->front(), 1.0);
  double known = 0;
  double sum = 0;
  for (const auto& [dtype, share] : shares.entries()) {
    if (const auto peak = peakFlops(deviceName, dtype)) {
      known += share.number().value_or(0);
      sum += share.number().value_or(0) * *peak;
    }
  }
  return known > 0.5 ? std::optional(sum / known) : std::nullopt;
}

}  // namespace

std::optional<double> peakFlops(std::string_view deviceName, std::string_view dtype) {
  if (contains(deviceName, "MIG") || contains(deviceName, "A1000")) return std::nullopt;
  for (const Peak& peak : kPeaks) {
    if (!contains(deviceName, peak.name)) continue;
    const double tera = dtype.ends_with("float16") ? peak.half
                        : dtype == "tf32"          ? peak.tf32
                        : dtype == "float32"       ? peak.float32
                                                   : 0;
    return tera > 0 ? std::optional(tera * 1e12) : std::nullopt;
  }
  return std::nullopt;
}

void addRates(CandidateResult& candidate, const RunResult& result) {
  candidate.throughput = candidate.tokensPerSecond = candidate.flopUtilisation = std::nullopt;
  if (!candidate.medianMs) return;
  const double stepsPerSecond = 1000 / *candidate.medianMs;
  if (const auto batch = result.inputs["batch_size"].number()) {
    candidate.throughput = *batch * stepsPerSecond;
    if (const auto length = result.inputs["sequence_length"].number())
      candidate.tokensPerSecond = *candidate.throughput * *length;
  }
  const auto peak = meanPeak(candidate.ran, result.environment["device_name"].text());
  if (!peak || !result.flopsPerStep) return;
  const auto devices = static_cast<double>(rankCount(result.conditions));
  candidate.flopUtilisation = *result.flopsPerStep * stepsPerSecond / (*peak * devices);
}

}  // namespace tb
