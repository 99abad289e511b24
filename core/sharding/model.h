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
  std::string dtype = "float32";  // the dtype of most of its parameters
  bool generates = false;
  std::optional<std::int64_t> sequenceLength = {};  // the default to plan for
  std::optional<std::int64_t> fullLayerCount = {};  // the original count, if the model was cut
  bool converted = false;                           // from PyTorch's names, rather than given in EasyDeL's

  static Model of(const ModelInfo& info);
  /// Builds a model from a flat or nested mapping of paths to shapes. With `convert`, PyTorch's dotted names are
  /// converted to EasyDeL's layout. Throws Error.
  static Model fromShapes(const Value& shapes, bool convert);

  double parameterCount() const;
};

}  // namespace tb::sharding
