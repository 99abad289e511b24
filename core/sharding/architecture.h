#pragma once

#include <cstdint>
#include <optional>

#include "core/model/model_info.h"

namespace tb::sharding {

/// The sizes from a model's config that its weights do not show. Each is 0 if it is unknown or does not apply.
struct Architecture {
  std::int64_t layers = 0;
  std::int64_t heads = 0;
  std::int64_t keyValueHeads = 0;
  std::int64_t headSize = 0;
  std::int64_t expertsPerToken = 0;
  std::int64_t longestSequence = 0;

  static Architecture of(const Value& config);
};

/// The number of tokens or patches in one of the model's own samples; empty if its inputs are not sequences.
std::optional<std::int64_t> sampleLengthOf(const ModelInfo& model);

}  // namespace tb::sharding
