#pragma once

#include <optional>

#include "core/settings/schema/field_values.h"
#include "core/sharding/model.h"
#include "core/sharding/optimizers.h"

namespace tb::sharding {

/// One step of a job, over all its devices.
struct Step {
  bool training = true;
  std::int64_t batchSize = 1;                       // of all micro-batches together
  std::optional<std::int64_t> sequenceLength = {};  // without one, activations are not estimated
  std::int64_t microBatches = 1;
  int weightBytes = 0;   // per element; 0 leaves the weights as they were loaded
  int computeBytes = 0;  // per element under autocast; 0 without autocast
  const Optimizer* optimizer = &optimizers().front();
  bool checkpointing = false;  // each layer keeps only its input, and runs again in the backward pass
  bool chunkedLoss = false;
  bool doubleQuantization = false;

  /// The bytes of an element in the weight's dtype, which for a quantized one is that of its activations.
  int dtypeBytes(const Weight& weight) const {
    return weightBytes > 0 && weight.lora == Weight::Lora::None ? weightBytes : weight.elementBytes;
  }
  double storedBytes(const Weight& weight) const {
    return weight.quantizedBits > 0 ? weight.quantizedBits / 8.0 : dtypeBytes(weight);
  }
  /// The bytes of a quantized weight's scales, which no axis splits.
  double scaleBytes(const Weight& weight) const;
  int activationBytes(const Weight& weight) const { return computeBytes > 0 ? computeBytes : dtypeBytes(weight); }
  /// The tokens on the busiest device in one micro-batch, when batch and sequence are each split so many ways.
  std::optional<double> tokens(std::int64_t batchWays, std::int64_t sequenceWays) const;
};

/// A training step under these settings, with one sample for each device.
Step defaultStep(const Model& model, const Settings& settings, std::int64_t devices);

/// The step of a study's workload, with defaultStep()'s sizes where it leaves them open.
Step workloadStep(const Model& model, const Settings& settings, const Conditions& workload, std::int64_t devices);

}  // namespace tb::sharding
