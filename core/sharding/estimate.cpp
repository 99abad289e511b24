#include "core/sharding/estimate.h"

#include <bit>
#include <cmath>
#include <set>

namespace tb::sharding {
namespace {

using Kind = Weight::Kind;
using Lora = Weight::Lora;

// Round figures for data-centre GPUs. They only rank meshes, and do not predict times.
constexpr double kOperationsPerByte = 1'000;
constexpr double kSlowdownBetweenHosts = 10;

bool multiplies(const Weight& weight) {
  return weight.kind == Kind::Matrix || weight.kind == Kind::Experts;
}

/// "layers/0/mlp" for "layers/0/mlp/up_proj/kernel", and for that module's adapter.
std::string parentOf(std::string_view name) {
  std::string path = replaced(name, '.', '/');
  const std::size_t adapter = path.find("/lora_");
  path = path.substr(0, adapter != std::string::npos ? adapter : path.rfind('/'));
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
      if (weight.kind != Kind::Matrix || weight.lora != Lora::None ||
          !(contains(weight.name, "attn") || contains(weight.name, "attention")))
        continue;
      queries = std::max(queries, std::ranges::min(weight.shape));
      if (contains(replaced(weight.name, '.', '/'), "/k_proj")) keys = weight.shape[weight.outputDim()];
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

std::vector<std::vector<Axes>> torchAxes(const Weights& weights, const Words& names) {
  const auto axis = [&](const char* name) {
    const auto found = std::ranges::find(names, name);
    return found != names.end() ? Axes{1} << (found - names.begin()) : 0;
  };
  std::vector<std::vector<Axes>> asked;
  for (const Weight& weight : weights) {
    std::vector<Axes>& dims = asked.emplace_back(weight.shape.size());
    if (weight.tensorSplit) dims[weight.tensorSplit->dim] = axis("tp");
    if (!dims.empty()) dims.front() |= axis("fsdp");
  }
  return asked;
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

  /// Beside tp, FSDP2 also does the replicating of dp.
  bool usesFsdp() const {
    return owner_.torch_ && (ways(owner_.fsdp_) > 1 || (result_.batchWays > 1 && ways(owner_.tensor_) > 1));
  }

  /// Counts an all-gather or reduce-scatter of `bytes` in total over `group`. An all-reduce is one of each.
  void send(double Traffic::* kind, Axes group, double bytes) {
    const auto members = static_cast<double>(ways(group));
    result_.traffic.*kind += bytes * (members - 1) / members;
    result_.traffic.betweenHosts += bytes * static_cast<double>(waysOf(group, hostsAlong_) - 1) / members;
  }

  /// The axes that split a weight's dimension. EasyDeL leaves it whole if they do not divide it, and PyTorch does not.
  Axes splitting(std::size_t index, std::size_t dim) const {
    const Axes asked = owner_.asked_[index][dim];
    return owner_.torch_ || owner_.model_.weights[index].shape[dim] % ways(asked) == 0 ? asked : 0;
  }

  /// The largest part of a weight's dimension, counting only the splits `among` these axes.
  double local(std::size_t index, std::size_t dim, Axes among) const {
    return static_cast<double>(
        largestPart(owner_.model_.weights[index].shape[dim], ways(splitting(index, dim) & among)));
  }

  void addWeight(std::size_t index, const Block& block) {
    const Weight& weight = owner_.model_.weights[index];
    const Axes dataAxes = owner_.batch_ | owner_.sequence_;
    const std::size_t rank = weight.shape.size();
    Share& share = owner_.shares_[index];
    share = {1, 1};
    Axes split = 0;
    for (std::size_t dim = 0; dim < rank; ++dim) {
      split |= splitting(index, dim);
      const double kept = local(index, dim, ~Axes{0});
      if (dim + 2 == rank) share.rowsAndColumns = share.kept * (kept + local(index, dim + 1, ~Axes{0}));
      share.kept *= kept;
      share.used *= local(index, dim, ~dataAxes);
    }
    if (rank < 2) share.rowsAndColumns = share.kept;
    splitAnything_ |= split;
    hasScalar_ |= rank == 0;
    if (const auto& tensor = weight.tensorSplit; tensor && !tensor->wholeOutside)
      unevenFeatures_ |= weight.shape[tensor->dim] % ways(owner_.tensor_) != 0;

    const double kept = static_cast<double>(block.repeats) * step_.storedBytes(weight) * share.kept;
    const double gathered = kept * static_cast<double>(ways(split & dataAxes) * step_.microBatches);
    send(&Traffic::weights, split & dataAxes, gathered * (1 + backwardGathers(weight, block)));
    if (step_.training && weight.trainable) {
      send(&Traffic::gradients, split & dataAxes, gathered);
      // FSDP2 reduces over its copies after each micro-batch, where DistributedDataParallel waits for the last.
      const auto reductions = static_cast<double>(usesFsdp() ? step_.microBatches : 1);
      send(&Traffic::gradients, dataAxes & ~split, 2 * kept * reductions);
    }
    if (weight.kind == Kind::Embedding) addEmbedding(index, block, share);
    if (multiplies(weight)) addProduct(index, block, share);
    // DoRA scales the base's outputs and the adapter's, and so keeps both.
    if (weight.lora == Lora::Magnitude && step_.training) share.held = 2 * share.used;
  }

  double backwardPasses(const Weight& weight) const { return weight.inBackward ? backwardPasses() : 0; }
  /// FSDP2 keeps what is outside the layers gathered from the forward pass on. It fetches a layer ahead, and so also
  /// one of those that the backward pass never reaches.
  double backwardGathers(const Weight& weight, const Block& block) const {
    if (!owner_.torch_ || !step_.training) return backwardPasses(weight);
    return !block.isLayer ? 0 : weight.inBackward ? 1 : 1 / static_cast<double>(block.repeats);
  }
  /// The products for each token: forward, and one each for the gradients of the inputs and of the weight.
  double productsWith(const Weight& weight, const Block& block) const {
    return (weight.inBackward ? forwardPasses(block.isLayer) : 1) + backwardPasses(weight) * (weight.trainable ? 2 : 1);
  }

  void addEmbedding(std::size_t index, const Block& block, Share& share) {
    const Weight& weight = owner_.model_.weights[index];
    const auto width = static_cast<double>(weight.shape.back());
    const double tokens = tokensInStep() * static_cast<double>(block.repeats);
    const double bytes = tokens * step_.activationBytes(weight);
    const Axes tensor = weight.tensorSplit ? owner_.tensor_ : 0;
    const bool byRows = weight.tensorSplit && weight.tensorSplit->dim == 0;
    share.held = width;
    send(&Traffic::tensor, tensor, bytes * width * (byRows ? 2 : 1));
    if (!weight.givesLogits) return;
    share.logits = static_cast<double>(weight.shape.front());
    share.held += width;
    operations_ += 2 * tokens * share.used * productsWith(weight, block);
    send(&Traffic::tensor, tensor, bytes * (share.logits + 2 * width * backwardPasses()));
  }

  void addProduct(std::size_t index, const Block& block, Share& share) {
    const Weight& weight = owner_.model_.weights[index];
    const Axes modelAxes = owner_.tensor_ | owner_.expert_;
    const auto along = [&](std::size_t dim) { return splitting(index, dim) & modelAxes; };
    const bool routed = weight.kind == Kind::Experts;
    const double routes =
        routed ? static_cast<double>(std::max<std::int64_t>(1, owner_.model_.architecture.expertsPerToken)) /
                     static_cast<double>(ways(along(0)))
               : 1;
    const double inputs = local(index, weight.inputDim(), modelAxes);
    const double outputs = local(index, weight.outputDim(), modelAxes);
    const bool gathers = weight.tensorSplit && weight.tensorSplit->wholeOutside;
    share.inputs = routes * inputs;
    share.held = share.inputs * copiesOfInput(index);
    const double given = gathers ? static_cast<double>(weight.shape[weight.outputDim()]) : routes * outputs;
    if (weight.lora != Lora::B) (weight.givesLogits ? share.logits : share.held) += given;

    const double tokens = tokensInStep() * static_cast<double>(block.repeats);
    const double forward = weight.inBackward ? forwardPasses(block.isLayer) : 1;
    // PyTorch reduces each module's input gradients by itself, where a compiler first sums those of one input.
    const double backward = owner_.sharesInput_[index] && !owner_.torch_ ? 0 : backwardPasses(weight);
    operations_ += 2 * tokens * share.inputs * outputs * productsWith(weight, block);
    // Split inputs give partial sums of the outputs, and split outputs partial sums of the inputs' gradients.
    const double bytes = tokens * step_.activationBytes(weight);
    send(&Traffic::tensor, along(weight.inputDim()), 2 * bytes * routes * outputs * forward);
    send(&Traffic::tensor, along(weight.outputDim()), 2 * bytes * share.inputs * backward);
    if (gathers) {
      send(&Traffic::tensor, along(weight.outputDim()), bytes * given * forward);
      send(&Traffic::tensor, along(weight.inputDim()),
           bytes * static_cast<double>(weight.shape[weight.inputDim()]) * backward);
    }
    if (routed)
      send(&Traffic::expert, along(0), 2 * bytes * (owner_.endsBlock_[index] ? outputs * forward : inputs * backward));
    if (weight.lora == Lora::None) activationBytes_ = step_.activationBytes(weight);
  }

  /// How many times a matrix's input takes memory. Only the weight's own gradient needs it, but the input of a matrix
  /// that ends a block also stands for what the attention or the activation function before it keeps.
  double copiesOfInput(std::size_t index) const {
    const Weight& weight = owner_.model_.weights[index];
    if (weight.lora == Lora::B || (weight.lora == Lora::A && !step_.training)) return 0;
    if (weight.lora != Lora::A) return !step_.training || weight.trainable || owner_.endsBlock_[index] ? 1 : 0;
    const double bytes = step_.activationBytes(weight);
    if (owner_.model_.adapterDropout) return 1 + 1 / bytes;  // with its mask
    const bool isCast = step_.computeBytes > 0 || activationBytes_ != bytes;
    return isCast || !owner_.sharesInput_[index] ? 1 : 0;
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
    const bool torch = owner_.torch_;
    const bool noPlan = torch && tensorWays > 1 && !owner_.model_.tensorRefusal.empty();
    const bool heads = !noPlan && model.heads % tensorWays != 0;
    const bool keyHeads = !noPlan && !heads && model.keyValueHeads % tensorWays != 0;
    const bool features = !heads && !keyHeads && unevenFeatures_;
    const bool scalar = hasScalar_ && usesFsdp();
    const bool hasShards = torch && ways(owner_.fsdp_ | owner_.tensor_) > 1;
    const bool quantized = hasShards && owner_.quantizedBits_ > 0;
    const bool optimizer = hasShards && step_.training && !step_.optimizer->takesShards;
    const std::pair<Caution, bool> checks[] = {
        {Caution::NoTensorPlan, noPlan},
        {Caution::Heads, heads},
        {Caution::KeyValueHeads, keyHeads},
        {Caution::Features, features},
        {Caution::Scalar, scalar},
        {Caution::Quantized, quantized},
        {Caution::Optimizer, optimizer},
        {Caution::Batch, step_.batchSize % (result_.batchWays * step_.microBatches) != 0},
        {Caution::Sequence, step_.sequenceLength.value_or(1) % ways(owner_.sequence_) != 0},
        {Caution::IdleAxis, !noPlan && ways(idle) > 1}};
    for (const auto& [caution, applies] : checks) {
      if (applies) result_.cautions.push_back(caution);
    }
    result_.runs = !torch || !(noPlan || heads || keyHeads || features || scalar || optimizer ||
                               (quantized && owner_.quantizedBits_ == 8));
  }

  Estimator& owner_;
  const Step& step_;
  const Sizes& hostsAlong_;
  Estimate result_;
  std::optional<double> tokens_;
  double operations_ = 0;
  double activationBytes_ = 0;
  Axes splitAnything_ = 0;
  bool hasScalar_ = false;
  bool unevenFeatures_ = false;
};

Estimator::Estimator(const Model& model, const Words& names, const std::vector<std::vector<Axes>>& asked,
                     const std::vector<int>& rules, const Step& step)
    : model_(model),
      asked_(asked),
      step_(step),
      torch_(model.framework == Framework::PyTorch),
      quantizedBits_(model.quantizedBits()),
      blocks_(blocksOf(model.weights, rules)),
      sharesInput_(model.weights.size()),
      endsBlock_(model.weights.size()),
      shares_(model.weights.size()) {
  for (std::size_t axis = 0; axis < names.size(); ++axis) {
    const std::string& name = names[axis];
    (name == "tp" ? tensor_ : name == "ep" ? expert_ : name == "sp" ? sequence_ : batch_) |= Axes{1} << axis;
    if (name == "fsdp") fsdp_ = Axes{1} << axis;
  }
  std::set<std::tuple<std::string, std::int64_t, Lora>> inputs;
  for (const Block& block : blocks_) {
    for (const std::size_t index : block.weights) {
      const Weight& weight = model.weights[index];
      endsBlock_[index] = isRowParallel(weight.name);
      if (multiplies(weight) && !endsBlock_[index])
        sharesInput_[index] =
            !inputs.emplace(parentOf(weight.name), weight.shape[weight.inputDim()], weight.lora).second;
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
