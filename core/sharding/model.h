#pragma once

#include <optional>
#include <string>

#include "core/sharding/architecture.h"
#include "core/sharding/weights.h"

namespace tb::sharding {

/// A model as EasyDeL holds it: paths joined by "/", kernels as [in, out], and experts stacked.
struct Model {
  Weights weights;
  Architecture architecture = {};
  std::string type = {};          // "llama"
  std::string dtype = "float32";  // of most of its parameters
  bool generates = false;
  std::optional<std::int64_t> sequenceLength = {};  // to plan for when none is given
  std::optional<std::int64_t> fullLayerCount = {};  // if it has been cut to fewer
  bool converted = false;                           // from PyTorch's names, rather than given as it is

  static Model of(const ModelInfo& info);
  /// From a mapping of paths to shapes, flat or nested. With `convert`, PyTorch's dotted names are taken for such.
  /// Throws Error.
  static Model fromShapes(const Value& shapes, bool convert);

  double parameterCount() const;
};

}  // namespace tb::sharding
