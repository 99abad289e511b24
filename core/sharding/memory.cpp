#include "core/sharding/memory.h"

namespace tb::sharding {
namespace {

/// The loss's bytes for each logit: the log-probability and its gradient, in float32.
constexpr double kLossBytes = 8;
/// The tile of logits that a chunked loss holds at once. It has this width whatever the vocabulary.
constexpr double kTileTokens = 4096;
constexpr double kTileWords = 32768;

void addState(DeviceMemory& memory, const Weight& weight, const Share& share, const Step& step, double repeats) {
  const double bytes = step.storedBytes(weight);
  memory.weights += repeats * (share.kept * bytes + step.scaleBytes(weight));
  if (!step.training || !weight.trainable) return;
  memory.gradients += repeats * share.kept * bytes;
  memory.optimizer += repeats * step.optimizer->stateBytes(
                                    {share.kept, share.rowsAndColumns, bytes, weight.kind == Weight::Kind::Embedding});
}

/// The bytes that a weight's activations take for each of `tokens`.
double producedBy(const Weight& weight, const Share& share, const Step& step, double tokens) {
  const double bytes = step.activationBytes(weight);
  if (!step.training) return (share.held + share.logits) * bytes;
  if (step.chunkedLoss && weight.givesLogits)
    return (share.held + std::min(1.0, kTileTokens / tokens) * kTileWords) * bytes;
  return share.held * bytes + share.logits * (bytes + kLossBytes);
}

}  // namespace

DeviceMemory memoryOf(const Weights& weights, const std::vector<Block>& blocks, const std::vector<Share>& shares,
                      const Step& step, std::optional<double> tokens) {
  DeviceMemory memory;
  double saved = 0;  // these three are bytes for each token
  double largestLayer = 0;
  double largestBlock = 0;
  for (const Block& block : blocks) {
    const auto repeats = static_cast<double>(block.repeats);
    double gathered = 0;
    double produced = 0;
    double forBackward = 0;
    std::optional<double> entering;
    for (const std::size_t index : block.weights) {
      const Weight& weight = weights[index];
      const Share& share = shares[index];
      addState(memory, weight, share, step, repeats);
      if (share.used > share.kept) gathered += share.used * step.storedBytes(weight);
      const double bytes = producedBy(weight, share, step, tokens.value_or(1));
      produced += bytes;
      if (!weight.inBackward) continue;
      forBackward += bytes;
      if (!entering && weight.kind == Weight::Kind::Matrix && weight.lora == Weight::Lora::None &&
          !isRowParallel(weight.name))
        entering = share.inputs * step.activationBytes(weight);
    }
    memory.gathered = std::max(memory.gathered, 2 * gathered);
    saved += repeats * (block.isLayer && step.checkpointing ? entering.value_or(0) : forBackward);
    largestBlock = std::max(largestBlock, produced);
    if (block.isLayer) largestLayer = std::max(largestLayer, produced);
  }
  if (step.checkpointing) saved += largestLayer;
  if (tokens && largestBlock > 0) memory.activations = *tokens * std::max(step.training ? saved : 0, largestBlock);
  return memory;
}

}  // namespace tb::sharding
