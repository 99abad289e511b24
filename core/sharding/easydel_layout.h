#pragma once

#include <string_view>

#include "core/sharding/partition_rules.h"

namespace tb::sharding {

/// PyTorch's parameters as EasyDeL holds them. A head that is tied to the embedding gets a kernel of its own.
Weights toEasyDel(const Weights& weights, std::string_view modelType);

/// The layouts that EasyDeL's layers declare, as rules for these weights, with a catch-all at the end.
Rules defaultRules(const Weights& weights);

/// The model types on which tests/frameworks holds both of these against EasyDeL.
const Words& comparedModelTypes();

}  // namespace tb::sharding
