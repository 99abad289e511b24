#pragma once

#include <optional>
#include <vector>

#include "core/sharding/step.h"

// The formulas are in docs/sharding.md.

namespace tb::sharding {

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
  double used = 0;            // while computing: more than `kept` if the rest is all-gathered
  double rowsAndColumns = 0;  // of what is kept
  double inputs = 0;          // this and the rest are activations per token
  double held = 0;            // those of its inputs and outputs that take memory, without the logits
  double logits = 0;
};

/// Sums one device's memory. `shares` has an entry for each weight, of which only those in `blocks` are read.
DeviceMemory memoryOf(const Weights& weights, const std::vector<Block>& blocks, const std::vector<Share>& shares,
                      const Step& step, std::optional<double> tokens);

}  // namespace tb::sharding
