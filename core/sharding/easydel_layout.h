#pragma once

#include <string_view>

#include "core/sharding/partition_rules.h"

namespace tb::sharding {

inline constexpr std::size_t kMaxModuleNames = 4'000;

/// Converts PyTorch's parameters to EasyDeL's paths and shapes. A head tied to the embedding gets a kernel of its own.
Weights toEasyDel(const Weights& weights, std::string_view modelType);

/// Partition rules for these weights that match what EasyDeL's layers declare, ending in a catch-all. Empty if
/// they would have to name over kMaxModuleNames modules, since each rule is tried on each weight.
std::optional<Rules> defaultRules(const Weights& weights);

/// The model types for which tests/frameworks compares toEasyDel() and defaultRules() with EasyDeL itself.
const Words& comparedModelTypes();

}  // namespace tb::sharding
