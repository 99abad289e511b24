#include "core/sharding/memory.h"

#include <cmath>

#include "core/base/text.h"
#include "core/sharding/architecture.h"

namespace tb::sharding {
namespace {

/// The loss's bytes for each logit: the log-probability and its gradient, in float32.
constexpr double kLossBytes = 8;

double largestPart(std::int64_t size, std::int64_t ways) {
  return std::ceil(static_cast<double>(size) / static_cast<double>(ways));
}

int stateBytes(Optimizer optimizer, int weightBytes) {
  switch (optimizer) {
    case Optimizer::AdamW: return 2 * weightBytes;
    case Optimizer::AdamWMaster: return weightBytes < 4 ? 12 : 2 * weightBytes;
    case Optimizer::Momentum: return weightBytes;
    case Optimizer::Sgd: break;
  }
  return 0;
}

Share torchShare(const Weight& weight, bool inLayer, const TorchMesh& mesh, std::int64_t expertsPerToken) {
  Sizes local = weight.shape;
  const bool multiplies = weight.kind == Weight::Kind::Matrix || weight.kind == Weight::Kind::Experts;
  if (multiplies && inLayer) {
    std::int64_t& split = local[isRowParallel(weight.name) ? weight.inputDim() : weight.outputDim()];
    split = static_cast<std::int64_t>(largestPart(split, mesh.tp));
  }
  Share share{.used = productOf(local)};
  const auto routes = static_cast<double>(weight.kind == Weight::Kind::Experts ? expertsPerToken : 1);
  if (multiplies) share.inputs = routes * static_cast<double>(local[weight.inputDim()]);
  if (weight.kind != Weight::Kind::Other) share.outputs = routes * static_cast<double>(local[weight.outputDim()]);
  if (weight.givesLogits) share.logits = multiplies ? share.outputs : static_cast<double>(local.front());
  if (weight.givesLogits && !multiplies) share.outputs += share.logits;
  if (!local.empty()) local.front() = static_cast<std::int64_t>(largestPart(local.front(), mesh.fsdp));
  share.kept = productOf(local);
  return share;
}

}  // namespace

std::optional<double> Step::tokens(std::int64_t batchWays, std::int64_t sequenceWays) const {
  if (!sequenceLength) return std::nullopt;
  return largestPart(batchSize, batchWays * microBatches) * largestPart(*sequenceLength, sequenceWays);
}

bool isRowParallel(std::string_view name) {
  static const Words kNames = split("o_proj out_proj down_proj c_proj proj dense_4h_to_h fc2 w2 wo o out down", ' ');
  Words parts = split(replaced(name, '/', '.'), '.');
  if (parts.back() == "weight" || parts.back() == "kernel") parts.pop_back();
  if (parts.size() < 2) return !parts.empty() && contains(kNames, parts.back());
  const std::string& parent = parts[parts.size() - 2];
  return contains(kNames, parts.back()) ||
         (parts.back() == "dense" && (parent == "output" || parent == "attention" || parent == "self_attn"));
}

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
    std::optional<double> entering;
    for (const std::size_t index : block.weights) {
      const Weight& weight = weights[index];
      const Share& share = shares[index];
      memory.weights += repeats * share.kept * step.storedBytes(weight);
      if (step.training)
        memory.optimizer += repeats * share.kept * stateBytes(step.optimizer, step.storedBytes(weight));
      if (share.used > share.kept) gathered += share.used * step.storedBytes(weight);
      produced += (share.inputs + share.outputs) * step.activationBytes(weight);
      if (step.training) produced += share.logits * kLossBytes;
      if (!entering && weight.kind == Weight::Kind::Matrix && !isRowParallel(weight.name))
        entering = share.inputs * step.activationBytes(weight);
    }
    memory.gathered = std::max(memory.gathered, 2 * gathered);
    saved += repeats * (block.isLayer && step.checkpointing ? entering.value_or(0) : produced);
    largestBlock = std::max(largestBlock, produced);
    if (block.isLayer) largestLayer = std::max(largestLayer, produced);
  }
  if (step.training) memory.gradients = memory.weights;
  if (tokens && largestBlock > 0)
    memory.activations = *tokens * (!step.training ? largestBlock : step.checkpointing ? saved + largestLayer : saved);
  return memory;
}

DeviceMemory torchMemory(const ModelInfo& model, Step step, const TorchMesh& mesh) {
  if (!step.sequenceLength) step.sequenceLength = sampleLengthOf(model);
  const Weights weights = weightsOf(model);
  const std::vector<Block> blocks = blocksOf(weights);
  const std::int64_t expertsPerToken = std::max<std::int64_t>(1, Architecture::of(model.config).expertsPerToken);
  std::vector<Share> shares(weights.size());
  for (const Block& block : blocks) {
    for (const std::size_t index : block.weights)
      shares[index] = torchShare(weights[index], block.isLayer, mesh, expertsPerToken);
  }
  return memoryOf(weights, blocks, shares, step, step.tokens(mesh.dp * mesh.fsdp, 1));
}

}  // namespace tb::sharding
