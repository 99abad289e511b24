#pragma once

#include <optional>
#include <string>

#include "core/sharding/architecture.h"
#include "core/sharding/framework.h"
#include "core/sharding/weights.h"

namespace tb::sharding {

/// A model as its framework holds it. EasyDeL has paths joined by "/", kernels as [in, out], and experts stacked.
struct Model {
  Framework framework = Framework::PyTorch;
  Weights weights;
  Architecture architecture = {};
  std::string type = {};          // "llama"
  std::string dtype = "float32";  // the dtype of most of its parameters
  bool generates = false;
  std::optional<std::int64_t> sequenceLength = {};  // the default to plan for
  std::optional<std::int64_t> fullLayerCount = {};  // the original count, if the model was cut
  bool adapterDropout = false;
  bool layoutAssumed = false;      // its layout or its tensor-parallel plan is a guess from the names
  std::string tensorRefusal = {};  // why PyTorch's tensor parallelism cannot split it; empty if it can

  static Model of(const ModelInfo& info, Framework framework);
  /// Builds a model from what readShapes() gave. For EasyDeL, `convert` converts PyTorch's names to its layout.
  static Model fromShapes(const ModelInfo& shapes, Framework framework, bool convert);

  double parameterCount() const;
  double trainableCount() const;
  /// The bits of its quantized weights; 0 if it has none.
  int quantizedBits() const;
  bool hasAdapter() const;
};

/// Reads a flat or nested mapping of paths to shapes. Throws Error.
ModelInfo readShapes(const Value& shapes);
/// Whether the parameters are named as in a state dict.
bool hasTorchNames(const ModelInfo& shapes);

}  // namespace tb::sharding
