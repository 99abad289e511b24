#pragma once

#include <optional>
#include <vector>

#include "core/sharding/weights.h"

// The formulas are in docs/sharding.md.

namespace tb::sharding {

enum class Optimizer {
  AdamW,        // two moments in the weights' dtype
  AdamWMaster,  // two moments, and a copy of narrower weights, in float32
  Momentum,     // one moment
  Sgd,
};

/// One step of a job, over all its devices.
struct Step {
  bool training = true;
  std::int64_t batchSize = 1;
  std::optional<std::int64_t> sequenceLength = {};  // without one, activations are not estimated
  std::int64_t microBatches = 1;
  int weightBytes = 0;   // per element; 0 leaves the weights as they were loaded
  int computeBytes = 0;  // per element under autocast; 0 without autocast
  Optimizer optimizer = Optimizer::AdamW;
  bool checkpointing = false;  // each layer keeps only its input, and runs again in the backward pass

  int storedBytes(const Weight& weight) const { return weightBytes > 0 ? weightBytes : weight.elementBytes; }
  int activationBytes(const Weight& weight) const { return computeBytes > 0 ? computeBytes : storedBytes(weight); }
  /// The tokens on the busiest device in one micro-batch, when batch and sequence are each split so many ways.
  std::optional<double> tokens(std::int64_t batchWays, std::int64_t sequenceWays) const;
};

/// The memory of the fullest device, in bytes. The first three follow from the shapes; the others are estimates.
struct DeviceMemory {
  double weights = 0;
  double gradients = 0;
  double optimizer = 0;
  double gathered = 0;  // whole copies of split weights, while a layer computes with them
  std::optional<double> activations = {};

  double total() const { return weights + gradients + optimizer + gathered + activations.value_or(0); }
};

/// One device's share of a weight, in elements.
struct Share {
  double kept = 0;
  double used = 0;    // while computing: more than `kept` if the rest is all-gathered
  double inputs = 0;  // this and the next two are activations per token
  double outputs = 0;
  double logits = 0;
};

/// Sums one device's memory. `shares` has an entry for each weight, of which only those in `blocks` are read.
DeviceMemory memoryOf(const Weights& weights, const std::vector<Block>& blocks, const std::vector<Share>& shares,
                      const Step& step, std::optional<double> tokens);

/// A mesh for PyTorch's own data, FSDP and tensor parallelism. The sizes multiply to the number of ranks.
struct TorchMesh {
  std::int64_t dp = 1;    // copies of the model
  std::int64_t fsdp = 1;  // FSDP2, which splits every parameter's first dimension
  std::int64_t tp = 1;    // splits the matrices within layers
};

/// Estimates one rank's memory under PyTorch. A step without a sequence length gets that of the model's samples.
DeviceMemory torchMemory(const ModelInfo& model, Step step, const TorchMesh& mesh);

/// Whether a matrix of this name ends an attention or feed-forward block, so that tensor parallelism splits its inputs.
bool isRowParallel(std::string_view name);

}  // namespace tb::sharding
