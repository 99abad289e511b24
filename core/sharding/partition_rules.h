#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/base/text.h"
#include "core/document/diagnostic.h"
#include "core/sharding/weights.h"

namespace tb::sharding {

inline constexpr std::size_t kMostRules = 1'000;

/// For each dimension, the axes that it is split over.
using Spec = std::vector<Words>;

struct Rule {
  std::string pattern;
  Spec spec;
  Span span = {};  // where it was written, if it was
};

using Rules = std::vector<Rule>;

/// From a list of [pattern, spec]. Nothing, and an error, if it has another form.
std::optional<Rules> readRules(const Value& written, Diagnostics& diagnostics);
/// As they are written: [[fsdp, sp], tp, null].
Value toValue(const Spec& spec);
Value toValue(const Rules& rules);

inline constexpr int kNoRule = -1;

/// The index of the rule that EasyDeL applies to each weight, which is kNoRule for a scalar. Nothing if EasyDeL would
/// fail. Warns of rules that apply to nothing.
std::optional<std::vector<int>> matchRules(const Rules& rules, const Weights& weights, Diagnostics& diagnostics);

}  // namespace tb::sharding
