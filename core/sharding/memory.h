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
  int weightBytes = 0;   // of an element; 0 leaves the weights as they were loaded
  int computeBytes = 0;  // under autocast; 0 without
  Optimizer optimizer = Optimizer::AdamW;
  bool checkpointing = false;  // each layer keeps only its input, and runs again in the backward pass

  int storedBytes(const Weight& weight) const { return weightBytes > 0 ? weightBytes : weight.elementBytes; }
  int activationBytes(const Weight& weight) const { return computeBytes > 0 ? computeBytes : storedBytes(weight); }
  /// On the busiest device, in one micro-batch, when the batch and the sequence are each split so many ways.
  std::optional<double> tokens(std::int64_t batchWays, std::int64_t sequenceWays) const;
};

/// In bytes, on the fullest device. The first three follow from the shapes; the others are estimates.
struct DeviceMemory {
  double weights = 0;
  double gradients = 0;
  double optimizer = 0;
  double gathered = 0;  // whole copies of split weights, while a layer computes with them
  std::optional<double> activations = {};

  double total() const { return weights + gradients + optimizer + gathered + activations.value_or(0); }
};

/// What one device has of a weight, in elements.
struct Share {
  double kept = 0;
  double used = 0;    // in computing: more than it keeps, if the rest is gathered
  double inputs = 0;  // this and the next two are for each token
  double outputs = 0;
  double logits = 0;
};

/// `shares` has an entry for each weight, of which only those in `blocks` are read.
DeviceMemory memoryOf(const Weights& weights, const std::vector<Block>& blocks, const std::vector<Share>& shares,
                      const Step& step, std::optional<double> tokens);

/// PyTorch's own ways to spread a step over ranks. The sizes multiply to the number of ranks.
struct TorchMesh {
  std::int64_t dp = 1;    // copies of the model
  std::int64_t fsdp = 1;  // FSDP2, which splits every parameter's first dimension
  std::int64_t tp = 1;    // splits the matrices within layers
};

/// For one rank. A step that has no sequence length gets that of the model's samples.
DeviceMemory torchMemory(const ModelInfo& model, Step step, const TorchMesh& mesh);

/// Whether a matrix of this name ends an attention or feed-forward block, so that tensor parallelism splits its inputs.
bool isRowParallel(std::string_view name);

}  // namespace tb::sharding
