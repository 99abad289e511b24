#include "core/sharding/optimizers.h"

#include <cmath>
#include <stdexcept>

namespace tb::sharding {
namespace {

double noState(const TrainedShard& /*shard*/) {
  return 0;
}

double oneMoment(const TrainedShard& shard) {
  return shard.elements * shard.elementBytes;
}

double twoMoments(const TrainedShard& shard) {
  return 2 * oneMoment(shard);
}

double twoFloatMoments(const TrainedShard& shard) {
  return 8 * shard.elements;
}

double withMasterWeights(const TrainedShard& shard) {
  return shard.elementBytes < 4 ? 12 * shard.elements : twoMoments(shard);
}

double factoredMoment(const TrainedShard& shard) {
  return 4 * shard.rowsAndColumns;
}

/// bitsandbytes keeps a float32 scale for each block of a moment, and leaves small tensors in float32. So does the
/// Trainer with embeddings.
double twoByteMoments(const TrainedShard& shard) {
  constexpr double kSmallest = 4096;
  constexpr double kBlock = 256;
  return shard.elements < kSmallest || shard.isEmbedding
             ? twoFloatMoments(shard)
             : 2 * (shard.elements + 4 * std::ceil(shard.elements / kBlock));
}

}  // namespace

const std::vector<Optimizer>& optimizers() {
  static const std::vector<Optimizer> kOptimizers{{"adamw", "AdamW", twoMoments},
                                                  {"adamw-master", "AdamW, master", withMasterWeights},
                                                  {"momentum", "Momentum", oneMoment},
                                                  {"sgd", "SGD", noState},
                                                  {"adam", "Adam", twoMoments},
                                                  {"adafactor", "Adafactor", factoredMoment, false},
                                                  {"adagrad", "Adagrad", oneMoment},
                                                  {"rmsprop", "RMSprop", oneMoment},
                                                  {"adamw_8bit", "AdamW, 8-bit", twoByteMoments, false},
                                                  {"paged_adamw_8bit", "Paged, 8-bit", twoByteMoments, false},
                                                  {"paged_adamw_32bit", "Paged, 32-bit", twoFloatMoments, false}};
  return kOptimizers;
}

Words optimizerNames() {
  Words names;
  for (const Optimizer& optimizer : optimizers()) names.emplace_back(optimizer.name);
  return names;
}

const Optimizer& findOptimizer(std::string_view name) {
  for (const Optimizer& optimizer : optimizers()) {
    if (name == optimizer.name) return optimizer;
  }
  throw std::logic_error("The planner has no optimizer " + std::string(name));
}

}  // namespace tb::sharding
