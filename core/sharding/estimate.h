#pragma once

#include <optional>
#include <vector>

#include "core/base/text.h"
#include "core/sharding/memory.h"
#include "core/sharding/model.h"

// The formulas are in docs/sharding.md.

namespace tb::sharding {

/// A set of mesh axes, as a bit mask.
using Axes = std::uint64_t;
inline constexpr std::size_t kMaxAxes = 64;

/// The product of these axes' sizes.
std::int64_t waysOf(Axes axes, const Sizes& sizes);

/// The bytes that one device sends in a step.
struct Traffic {
  double weights = 0;    // all-gathering sharded weights
  double gradients = 0;  // reducing gradients
  double tensor = 0;     // this and the next two are activations, along tp, ep and sp
  double expert = 0;
  double sequence = 0;
  double betweenHosts = 0;  // the part of the total that leaves the host

  double total() const { return weights + gradients + tensor + expert + sequence; }
  /// The bytes sent, counting those between hosts ten times.
  double weighted() const;
};

/// A reason why a mesh is a poor choice. EasyDeL builds it all the same, and PyTorch refuses some.
enum class Caution {
  Heads,
  KeyValueHeads,
  Batch,
  Sequence,
  IdleAxis,
  NoTensorPlan,
  Features,
  Scalar,
  Quantized,
  Optimizer
};

/// The predicted memory, communication and cost of one step on one mesh.
struct Estimate {
  Sizes dims;
  DeviceMemory memory = {};
  Traffic traffic = {};
  /// The relative cost of computation plus communication, where 1 is an even share of the computation and no
  /// communication. Empty without a sequence length.
  std::optional<double> cost = {};
  std::int64_t batchWays = 1;
  std::vector<Caution> cautions = {};
  bool runs = true;  // false if the framework refuses the mesh
};

/// For each dimension of each weight, the axes over which PyTorch splits it: tp by the model's plan, and then fsdp.
std::vector<std::vector<Axes>> torchAxes(const Weights& weights, const Words& names);

/// Estimates one step on any mesh of these axes, in a time that does not grow with the number of equal layers.
class Estimator {
 public:
  /// `asked` has the axes that are to split each dimension of each weight, and `rules` the index of the rule that says
  /// so, if there are rules. The model and `asked` must outlive this.
  Estimator(const Model& model, const Words& names, const std::vector<std::vector<Axes>>& asked,
            const std::vector<int>& rules, const Step& step);

  /// Estimates the mesh with the axis sizes `dims`. `hostsAlong` says how many hosts each axis spans.
  Estimate estimate(const Sizes& dims, const Sizes& hostsAlong);

 private:
  class Tally;

  const Model& model_;
  const std::vector<std::vector<Axes>>& asked_;
  Step step_;
  bool torch_;
  int quantizedBits_;
  Axes tensor_ = 0;
  Axes expert_ = 0;
  Axes sequence_ = 0;
  Axes fsdp_ = 0;
  Axes batch_ = 0;  // every axis but tp, ep and sp
  std::vector<Block> blocks_;
  std::vector<bool> sharesInput_;  // per weight: it shares its input with an earlier matrix, as k does with q
  std::vector<bool> endsBlock_;    // per weight: it is row-parallel, as o and down are
  std::vector<Share> shares_;      // scratch
  double queryWidth_ = 0;          // this and keyWidth_ are summed over the layers
  double keyWidth_ = 0;
  double operationsOnOneDevice_ = 0;
};

}  // namespace tb::sharding
