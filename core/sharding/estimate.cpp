#include "core/sharding/estimate.h"

#include <bit>
#include <cmath>
#include <set>

namespace tb::sharding {
namespace {

using Kind = Weight::Kind;

// Round figures for data-centre GPUs. They only rank meshes, and do not predict times.
constexpr double kOperationsPerByte = 1'000;
constexpr double kSlowdownBetweenHosts = 10;

bool multiplies(const Weight& weight) {
  return weight.kind == Kind::Matrix || weight.kind == Kind::Experts;
}

/// "layers/0/mlp" for "layers/0/mlp/up_proj/kernel".
std::string_view parentOf(std::string_view path) {
  path = path.substr(0, path.rfind('/'));
  return path.substr(0, path.rfind('/'));
}

/// The widths of the queries and keys, summed over the layers. Without a config, they come from the matrices' shapes.
std::pair<double, double> attentionWidths(const Model& model, const std::vector<Block>& blocks) {
  if (const Architecture& known = model.architecture; known.layers > 0 && known.headSize > 0) {
    return {productOf({known.layers, known.headSize, known.heads}),
            productOf({known.layers, known.headSize, known.keyValueHeads})};
  }
  std::pair<double, double> widths;
  for (const Block& block : blocks) {
    std::int64_t queries = 0;
    std::int64_t keys = 0;
    for (const std::size_t index : block.weights) {
      const Weight& weight = model.weights[index];
      if (weight.kind != Kind::Matrix || !(contains(weight.name, "attn") || contains(weight.name, "attention")))
        continue;
      queries = std::max(queries, std::ranges::min(weight.shape));
      if (contains(weight.name, "/k_proj")) keys = weight.shape[weight.outputDim()];
    }
    widths.first += productOf({block.repeats, queries});
    widths.second += productOf({block.repeats, keys > 0 ? keys : queries});
  }
  return widths;
}

}  // namespace

std::int64_t waysOf(Axes axes, const Sizes& sizes) {
  std::int64_t ways = 1;
  for (; axes != 0; axes &= axes - 1) ways *= sizes[static_cast<std::size_t>(std::countr_zero(axes))];
  return ways;
}

double Traffic::weighted() const {
  return total() + (kSlowdownBetweenHosts - 1) * betweenHosts;
}

/// Accumulates the memory, traffic and operations of one mesh.
class Estimator::Tally {
 public:
  Tally(Estimator& owner, const Step& step, const Sizes& dims, const Sizes& hostsAlong)
      : owner_(owner), step_(step), hostsAlong_(hostsAlong), result_{dims} {
    result_.batchWays = ways(owner.batch_);
    tokens_ = step.tokens(result_.batchWays, ways(owner.sequence_));
    for (const Block& block : owner.blocks_) {
      for (const std::size_t index : block.weights) addWeight(index, block);
    }
    result_.memory = memoryOf(owner.model_.weights, owner.blocks_, owner.shares_, step, tokens_);
    addAttention();
    addCautions();
  }

  double operations() const { return operations_; }
  Estimate take() { return std::move(result_); }

 private:
  std::int64_t ways(Axes axes) const { return waysOf(axes, result_.dims); }
  double tokensInStep() const { return tokens_.value_or(0) * static_cast<double>(step_.microBatches); }
  double forwardPasses(bool inLayer) const { return step_.training && step_.checkpointing && inLayer ? 2 : 1; }
  double backwardPasses() const { return step_.training ? 1 : 0; }

  /// Counts an all-gather or reduce-scatter of `bytes` in total over `group`. An all-reduce is one of each.
  void send(double Traffic::* kind, Axes group, double bytes) {
    const auto members = static_cast<double>(ways(group));
    result_.traffic.*kind += bytes * (members - 1) / members;
    result_.traffic.betweenHosts += bytes * static_cast<double>(waysOf(group, hostsAlong_) - 1) / members;
  }

  /// The axes that split a weight's dimension: those that its rule names, or none if they do not divide it.
  Axes splitting(std::size_t index, std::size_t dim) const {
    const Axes asked = owner_.asked_[index][dim];
    return owner_.model_.weights[index].shape[dim] % ways(asked) == 0 ? asked : 0;
  }

  void addWeight(std::size_t index, const Block& block) {
    const Weight& weight = owner_.model_.weights[index];
    const Axes dataAxes = owner_.batch_ | owner_.sequence_;
    Axes split = 0;
    for (std::size_t dim = 0; dim < weight.shape.size(); ++dim) split |= splitting(index, dim);
    splitAnything_ |= split;
    const double elements = productOf(weight.shape);
    Share& share = owner_.shares_[index];
    share = {elements / static_cast<double>(ways(split)), elements / static_cast<double>(ways(split & ~dataAxes))};

    const double bytes = static_cast<double>(block.repeats) * step_.storedBytes(weight);
    const double gathered = bytes * share.used * static_cast<double>(step_.microBatches);
    send(&Traffic::weights, split & dataAxes, gathered * (1 + backwardPasses()));
    send(&Traffic::gradients, split & dataAxes, gathered * backwardPasses());
    send(&Traffic::gradients, dataAxes & ~split, 2 * bytes * share.kept * backwardPasses());
    if (weight.kind == Kind::Embedding) share.outputs = static_cast<double>(weight.shape[weight.outputDim()]);
    if (multiplies(weight)) addProduct(index, block, share);
  }

  void addProduct(std::size_t index, const Block& block, Share& share) {
    const Weight& weight = owner_.model_.weights[index];
    const auto along = [&](std::size_t dim) { return splitting(index, dim) & (owner_.tensor_ | owner_.expert_); };
    const auto local = [&](std::size_t dim) {
      const std::int64_t size = weight.shape[dim] / ways(along(dim));
      return static_cast<double>(size);
    };
    const bool routed = weight.kind == Kind::Experts;
    const double routes =
        routed ? static_cast<double>(std::max<std::int64_t>(1, owner_.model_.architecture.expertsPerToken)) /
                     static_cast<double>(ways(along(0)))
               : 1;
    const double inputs = local(weight.inputDim());
    const double outputs = local(weight.outputDim());
    share.inputs = routes * inputs;
    share.outputs = routes * outputs;
    if (weight.givesLogits) share.logits = outputs;

    const double tokens = tokensInStep() * static_cast<double>(block.repeats);
    const double forward = forwardPasses(block.isLayer);
    const double backward = owner_.sharesInput_[index] ? 0 : backwardPasses();
    operations_ += 2 * tokens * share.inputs * outputs * (forward + 2 * backwardPasses());
    // Split inputs give partial sums of the outputs, and split outputs partial sums of the inputs' gradients.
    const double reduced = 2 * tokens * step_.activationBytes(weight);
    send(&Traffic::tensor, along(weight.inputDim()), reduced * share.outputs * forward);
    send(&Traffic::tensor, along(weight.outputDim()), reduced * share.inputs * backward);
    if (routed)
      send(&Traffic::expert, along(0), reduced * (owner_.endsBlock_[index] ? outputs * forward : inputs * backward));
    activationBytes_ = step_.activationBytes(weight);
  }

  void addAttention() {
    const Architecture& model = owner_.model_.architecture;
    const std::int64_t tensorWays = ways(owner_.tensor_ & splitAnything_);
    const auto shareOf = [&](std::int64_t heads) {  // a head is replicated, never split
      const double even = 1 / static_cast<double>(tensorWays);
      return heads > 0
                 ? std::ceil(static_cast<double>(heads) / static_cast<double>(tensorWays)) / static_cast<double>(heads)
                 : even;
    };
    const double passes = forwardPasses(true) + 2 * backwardPasses();
    const double keysAndValues =
        2 * owner_.keyWidth_ * shareOf(model.keyValueHeads) * activationBytes_ * tokensInStep();
    send(&Traffic::sequence, owner_.sequence_, keysAndValues * static_cast<double>(ways(owner_.sequence_)) * passes);
    operations_ += 4 * tokensInStep() * static_cast<double>(step_.sequenceLength.value_or(0)) * owner_.queryWidth_ *
                   shareOf(model.heads) * passes;
    if (owner_.model_.generates && !step_.training && result_.memory.activations)
      *result_.memory.activations += keysAndValues;
  }

  void addCautions() {
    const Architecture& model = owner_.model_.architecture;
    const Axes idle = (owner_.tensor_ | owner_.expert_) & ~splitAnything_;
    const std::int64_t tensorWays = ways(owner_.tensor_);
    const std::pair<Caution, bool> checks[] = {
        {Caution::Heads, model.heads % tensorWays != 0},
        {Caution::KeyValueHeads, model.heads % tensorWays == 0 && model.keyValueHeads % tensorWays != 0},
        {Caution::Batch, step_.batchSize % (result_.batchWays * step_.microBatches) != 0},
        {Caution::Sequence, step_.sequenceLength.value_or(1) % ways(owner_.sequence_) != 0},
        {Caution::IdleAxis, ways(idle) > 1}};
    for (const auto& [caution, applies] : checks) {
      if (applies) result_.cautions.push_back(caution);
    }
  }

  Estimator& owner_;
  const Step& step_;
  const Sizes& hostsAlong_;
  Estimate result_;
  std::optional<double> tokens_;
  double operations_ = 0;
  double activationBytes_ = 0;
  Axes splitAnything_ = 0;
};

Estimator::Estimator(const Model& model, const Words& names, const std::vector<std::vector<Axes>>& asked,
                     const std::vector<int>& rules, const Step& step)
    : model_(model),
      asked_(asked),
      step_(step),
      blocks_(blocksOf(model.weights, rules)),
      sharesInput_(model.weights.size()),
      endsBlock_(model.weights.size()),
      shares_(model.weights.size()) {
  for (std::size_t axis = 0; axis < names.size(); ++axis) {
    const std::string& name = names[axis];
    (name == "tp" ? tensor_ : name == "ep" ? expert_ : name == "sp" ? sequence_ : batch_) |= Axes{1} << axis;
  }
  std::set<std::pair<std::string_view, std::int64_t>> inputs;
  for (const Block& block : blocks_) {
    for (const std::size_t index : block.weights) {
      const Weight& weight = model.weights[index];
      endsBlock_[index] = isRowParallel(weight.name);
      if (multiplies(weight) && !endsBlock_[index])
        sharesInput_[index] = !inputs.emplace(parentOf(weight.name), weight.shape[weight.inputDim()]).second;
    }
  }
  std::tie(queryWidth_, keyWidth_) = attentionWidths(model, blocks_);
  Step whole = step;
  whole.microBatches = 1;
  const Sizes ones(names.size(), 1);
  operationsOnOneDevice_ = Tally(*this, whole, ones, ones).operations();
}

Estimate Estimator::estimate(const Sizes& dims, const Sizes& hostsAlong) {
  Tally tally(*this, step_, dims, hostsAlong);
  Estimate result = tally.take();
  if (operationsOnOneDevice_ > 0) {
    result.cost = (tally.operations() + kOperationsPerByte * result.traffic.weighted()) * productOf(dims) /
                  operationsOnOneDevice_;
  }
  return result;
}

}  // namespace tb::sharding
