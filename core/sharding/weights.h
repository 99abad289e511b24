#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/model/model_info.h"

namespace tb::sharding {

using Sizes = std::vector<std::int64_t>;

/// The product of the sizes as a double, which cannot overflow and is exact up to 9 × 10^15.
double productOf(const Sizes& sizes);
/// The size of one element of this dtype; 4 for an unknown name.
int bytesOf(std::string_view dtype);

/// A parameter, and what a step does with it.
struct Weight {
  enum class Kind {
    Matrix,     // every token is multiplied by it
    Embedding,  // [rows, width]
    Experts,    // matrices stacked along the first dimension; each token is routed to a few
    Other,
  };

  std::string name;
  Sizes shape;
  int elementBytes = 4;
  Kind kind = Kind::Other;
  bool outputsLast = false;  // the matrix is [in, out], where torch's Linear has [out, in]
  bool givesLogits = false;  // the output head, or an embedding that is tied to it
  std::string owner = {};    // the type of its module, where that is known

  /// The indices of the input and output dimensions. Not valid for Kind::Other.
  std::size_t inputDim() const { return shape.size() - (outputsLast ? 2 : 1); }
  std::size_t outputDim() const { return shape.size() - (outputsLast ? 1 : 2); }
};

using Weights = std::vector<Weight>;

/// Classifies a model's parameters, keeping PyTorch's names and shapes.
Weights weightsOf(const ModelInfo& model);
/// Sets givesLogits on the output head: the last matrix outside the layers that has an output for each row of an
/// embedding. Returns whether there is one.
bool markHead(Weights& weights);

/// The weights of one layer, standing for `repeats` identical layers, or else all the weights outside the layers.
struct Block {
  bool isLayer = false;
  std::int64_t repeats = 1;
  std::vector<std::size_t> weights = {};
};

/// Groups weights into blocks. A layer is the weights that share a name up to its first number. Layers are merged if
/// their weights' shapes, kinds, element sizes and `variants`, if given, are equal.
std::vector<Block> blocksOf(const Weights& weights, const std::vector<int>& variants = {});

}  // namespace tb::sharding
