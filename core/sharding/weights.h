#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/model/model_info.h"

namespace tb::sharding {

using Sizes = std::vector<std::int64_t>;

/// The product of the sizes as a double, which cannot overflow and is exact up to 9 × 10^15.
double productOf(const Sizes& sizes);
/// The size of one element of this dtype; 4 for an unknown name.
int bytesOf(std::string_view dtype);

/// The size of the largest of `ways` parts, as torch.chunk cuts them.
inline std::int64_t largestPart(std::int64_t size, std::int64_t ways) {
  return size / ways + (size % ways == 0 ? 0 : 1);
}

/// How PyTorch's tensor parallelism splits a parameter.
struct TensorSplit {
  std::size_t dim = 0;
  bool wholeOutside = false;  // its module takes and gives whole tensors, so the parts may be uneven
};

/// A parameter, and what a step does with it.
struct Weight {
  enum class Kind {
    Matrix,     // every token is multiplied by it
    Embedding,  // [rows, width]
    Experts,    // matrices stacked along the first dimension; each token is routed to a few
    Other,
  };
  /// Its part in a LoRA adapter.
  enum class Lora { None, A, B, Magnitude, Other };

  std::string name;
  Sizes shape;
  int elementBytes = 4;
  Kind kind = Kind::Other;
  bool outputsLast = false;  // the matrix is [in, out], where torch's Linear has [out, in]
  bool givesLogits = false;  // the output head, or an embedding that is tied to it
  std::string owner = {};    // the type of its module, where that is known
  bool trainable = true;
  bool inBackward = true;  // false if nothing up to it is trained, so that the backward pass stops short of it
  Lora lora = Lora::None;
  int quantizedBits = 0;  // 4 or 8 for a matrix that bitsandbytes stores; elementBytes is then that of the model
  std::optional<TensorSplit> tensorSplit = {};

  /// The indices of the input and output dimensions. Not valid for Kind::Other.
  std::size_t inputDim() const { return shape.size() - (outputsLast ? 2 : 1); }
  std::size_t outputDim() const { return shape.size() - (outputsLast ? 1 : 2); }
};

using Weights = std::vector<Weight>;

/// The dtype of most of the parameters that are not quantized.
std::string mainDtypeOf(const ModelInfo& model);
/// Classifies a model's parameters, keeping PyTorch's names and shapes.
Weights weightsOf(const ModelInfo& model);
/// Sets givesLogits on the output head: the last matrix outside the layers that has an output for each row of an
/// embedding. Returns whether there is one.
bool markHead(Weights& weights);

/// "model.layers.3" for "model.layers.3.mlp.weight"; empty outside the layers.
std::string_view layerOf(std::string_view name);
/// Whether a matrix of this name ends an attention or feed-forward block, so that tensor parallelism splits its inputs.
bool isRowParallel(std::string_view name);

/// The weights of one layer, standing for `repeats` identical layers, or else all the weights outside the layers.
struct Block {
  bool isLayer = false;
  std::int64_t repeats = 1;
  std::vector<std::size_t> weights = {};
};

/// Groups weights into blocks. A layer is the weights that share a name up to its first number. Layers are merged if
/// their weights are alike, and have equal `variants`, if those are given.
std::vector<Block> blocksOf(const Weights& weights, const std::vector<int>& variants = {});

}  // namespace tb::sharding
