#pragma once

#include <optional>
#include <vector>

#include "core/base/text.h"
#include "core/sharding/memory.h"
#include "core/sharding/model.h"

// The formulas are in docs/sharding.md.

namespace tb::sharding {

/// A bit for each of a mesh's axes.
using Axes = std::uint64_t;
inline constexpr std::size_t kMostAxes = 64;

/// The product of these axes' sizes.
std::int64_t waysOf(Axes axes, const Sizes& sizes);

/// The bytes that one device sends in a step.
struct Traffic {
  double weights = 0;    // gathering them
  double gradients = 0;  // reducing them
  double tensor = 0;     // this and the next two are activations, along tp, ep and sp
  double expert = 0;
  double sequence = 0;
  double betweenHosts = 0;  // the part of all those that leaves the host

  double total() const { return weights + gradients + tensor + expert + sequence; }
  /// As if it all stayed within a host.
  double weighted() const;
};

/// What makes a mesh a poor one, though EasyDeL builds it.
enum class Caution { Heads, KeyValueHeads, Batch, Sequence, IdleAxis };

struct Estimate {
  Sizes dims;
  DeviceMemory memory = {};
  Traffic traffic = {};
  /// Arithmetic and traffic together, where 1 is an even share of the arithmetic and no traffic. Needs a sequence
  /// length.
  std::optional<double> cost = {};
  std::int64_t batchWays = 1;
  std::vector<Caution> cautions = {};
};

/// Estimates one step on any mesh of these axes, in a time that does not grow with the number of equal layers.
class Estimator {
 public:
  /// `asked` has the axes that a rule names for each dimension of each weight, and `rules` that rule's index. The
  /// model and `asked` must outlive this.
  Estimator(const Model& model, const Words& names, const std::vector<std::vector<Axes>>& asked,
            const std::vector<int>& rules, const Step& step);

  /// `hostsAlong` says how many hosts each axis spans.
  Estimate estimate(const Sizes& dims, const Sizes& hostsAlong);

 private:
  class Tally;

  const Model& model_;
  const std::vector<std::vector<Axes>>& asked_;
  Step step_;
  Axes tensor_ = 0;
  Axes expert_ = 0;
  Axes sequence_ = 0;
  Axes batch_ = 0;  // all the others
  std::vector<Block> blocks_;
  std::vector<bool> sharesInput_;  // with the matrix before it, as k does with q
  std::vector<bool> endsBlock_;    // as o and down do
  std::vector<Share> shares_;      // scratch
  double queryWidth_ = 0;          // these two are summed over the layers
  double keyWidth_ = 0;
  double operationsOnOneDevice_ = 0;
};

}  // namespace tb::sharding
