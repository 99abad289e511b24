#include "core/measure/facts/rates.h"

#include "core/hardware/peaks.h"
#include "core/settings/study/rank_rules.h"

namespace tb {
namespace {

/// The device's peak FLOP/s, averaged over dtypes by matmul time. Empty unless known for over half of that time.
std::optional<double> meanPeak(const TracedKernels& ran, std::string_view deviceName) {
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

void addRates(CandidateResult& candidate, const RunResult& result) {
  candidate.throughput = candidate.tokensPerSecond = candidate.flopUtilisation = std::nullopt;
  if (!candidate.medianMs) return;
  const double stepsPerSecond = 1000 / *candidate.stepMs();
  if (const auto batch = result.inputs["batch_size"].number()) {
    const double batchesPerSecond =
        stepsPerSecond * result.conditions[keys::workload::accumulation].number().value_or(1);
    candidate.throughput = *batch * batchesPerSecond;
    if (const auto added = result.inputs["new_tokens"].number()) {
      candidate.tokensPerSecond = *candidate.throughput * *added;
    } else if (const auto tokens = result.inputs["tokens_in_batch"].number()) {
      candidate.tokensPerSecond = *tokens * batchesPerSecond;
    } else if (const auto length = result.inputs["sequence_length"].number()) {
      candidate.tokensPerSecond = *candidate.throughput * *length;
    }
  }
  const auto peak = meanPeak(candidate.ran, result.environment.get(env::device_name));
  if (!peak || !result.flopsPerStep) return;
  const auto devices = static_cast<double>(rankCount(result.conditions));
  candidate.flopUtilisation = *result.flopsPerStep * stepsPerSecond / (*peak * devices);
}

}  // namespace tb
