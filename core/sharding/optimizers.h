#pragma once

#include <string_view>
#include <vector>

#include "core/base/text.h"

namespace tb::sharding {

/// One device's part of a trained parameter.
struct TrainedShard {
  double elements = 0;
  double rowsAndColumns = 0;  // of each matrix in it; for a vector, its elements
  double elementBytes = 4;
  bool isEmbedding = false;
};

struct Optimizer {
  const char* name;  // in options, JSON and workload.optimizer
  const char* label;
  double (*stateBytes)(const TrainedShard& shard);
  bool takesShards = true;  // it can update what FSDP2 or tensor parallelism has split
};

/// AdamW comes first.
const std::vector<Optimizer>& optimizers();
Words optimizerNames();
/// The optimizer of this name, which must be one of optimizerNames().
const Optimizer& findOptimizer(std::string_view name);

}  // namespace tb::sharding
