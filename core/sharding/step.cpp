#include "core/sharding/step.h"

#include <cmath>

#include "core/settings/study/rank_rules.h"

namespace tb::sharding {
namespace {

/// Whether the study stands for a job whose file gives the batch of one device.
bool hasBatchOfOneDevice(const Conditions& workload) {
  static const Words kTargets{"automodel", "megatron", "transformers", "trl", "axolotl", "llamafactory"};
  return rankCount(workload) == 1 && contains(kTargets, workload.get(keys::measure::target));
}

std::int64_t boundedProduct(const Sizes& sizes) {
  return static_cast<std::int64_t>(std::min(productOf(sizes), 1e15));
}

}  // namespace

std::optional<double> Step::tokens(std::int64_t batchWays, std::int64_t sequenceWays) const {
  if (!sequenceLength) return std::nullopt;
  return productOf({largestPart(batchSize, batchWays * microBatches), largestPart(*sequenceLength, sequenceWays)});
}

double Step::scaleBytes(const Weight& weight) const {
  if (weight.quantizedBits == 0) return 0;
  if (weight.quantizedBits == 8) return 4 * static_cast<double>(weight.shape.front());
  // One for each 64 elements. Quantized in turn, they take a byte, with a scale for each 256.
  const double blocks = std::ceil(productOf(weight.shape) / 64);
  return doubleQuantization ? blocks + 4 * std::ceil(blocks / 256) : 4 * blocks;
}

Step defaultStep(const Model& model, const Settings& settings, std::int64_t devices) {
  const auto bytesIfSet = [&](std::string_view key) {
    return settings.valueAt(key).isText() ? bytesOf(settings.valueAt(key).text()) : 0;
  };
  return {.batchSize = devices,
          .sequenceLength = model.sequenceLength,
          .weightBytes = bytesIfSet(keys::precision::weights),
          .computeBytes = bytesIfSet(keys::precision::autocast),
          .checkpointing = settings.toValue()["training"]["activation_checkpointing"].isTrue()};
}

Step workloadStep(const Model& model, const Settings& settings, const Conditions& workload, std::int64_t devices) {
  Step step = defaultStep(model, settings, devices);
  step.training = workload.training();
  if (const auto batch = workload.get(keys::workload::batch_size))
    step.batchSize = boundedProduct({*batch, hasBatchOfOneDevice(workload) ? devices : 1});
  if (const auto length = workload.get(keys::workload::sequence_length)) step.sequenceLength = length;
  if (step.training) {
    step.microBatches = std::clamp<std::int64_t>(workload.get(keys::workload::accumulation), 1, 1 << 30);
    step.batchSize = boundedProduct({step.batchSize, step.microBatches});
  }
  step.optimizer = &findOptimizer(workload.get(keys::workload::optimizer));
  step.chunkedLoss = workload.get(keys::workload::chunked_loss);
  step.doubleQuantization = workload[keys::workload::adapter]["double_quantization"].isTrue();
  return step;
}

}  // namespace tb::sharding
