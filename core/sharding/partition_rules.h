#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/base/text.h"
#include "core/document/diagnostic.h"
#include "core/sharding/weights.h"

namespace tb::sharding {

inline constexpr std::size_t kMaxRules = 1'000;

/// A PartitionSpec: for each dimension, the mesh axes that it is split over.
using Spec = std::vector<Words>;

/// A partition rule: the spec for the weights whose path matches a regular expression.
struct Rule {
  std::string pattern;
  Spec spec;
  Span span = {};  // its place in the file; zeros for a default rule
};

using Rules = std::vector<Rule>;

/// Reads rules from a list of [pattern, spec]. For any other form, adds an error and returns nothing.
std::optional<Rules> readRules(const Value& written, Diagnostics& diagnostics);
/// Serializes specs and rules as a file has them: [[fsdp, sp], tp, null].
Value toValue(const Spec& spec);
Value toValue(const Rules& rules);

inline constexpr int kNoRule = -1;

/// The index of the rule that EasyDeL applies to each weight, which is kNoRule for a scalar. Nothing if EasyDeL would
/// fail. Warns of rules that apply to nothing.
std::optional<std::vector<int>> matchRules(const Rules& rules, const Weights& weights, Diagnostics& diagnostics);

}  // namespace tb::sharding
