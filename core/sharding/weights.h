#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/model/model_info.h"

namespace tb::sharding {

using Sizes = std::vector<std::int64_t>;

/// As a double, which cannot overflow and is exact up to 9 × 10^15.
double productOf(const Sizes& sizes);
/// Of one element; 4 for a name that is not known.
int bytesOf(std::string_view dtype);

/// A parameter, and what a step does with it.
struct Weight {
  enum class Kind {
    Matrix,     // every token is multiplied by it
    Embedding,  // [rows, width]
    Experts,    // matrices stacked along the first dimension, of which a token meets a few
    Other,
  };

  std::string name;
  Sizes shape;
  int elementBytes = 4;
  Kind kind = Kind::Other;
  bool outputsLast = false;  // of matrices: [in, out], where torch's Linear has [out, in]
  bool givesLogits = false;  // true also of an embedding that is tied to the head
  std::string owner = {};    // the type of its module, where that is known

  /// These are for every kind but Other.
  std::size_t inputDim() const { return shape.size() - (outputsLast ? 2 : 1); }
  std::size_t outputDim() const { return shape.size() - (outputsLast ? 1 : 2); }
};

using Weights = std::vector<Weight>;

/// By PyTorch's names and shapes.
Weights weightsOf(const ModelInfo& model);
/// Marks the last matrix outside the layers that has an output for each row of an embedding. Returns whether there
/// is one.
bool markHead(Weights& weights);

/// One of a model's layers, standing for all that are like it, or else everything outside them.
struct Block {
  bool isLayer = false;
  std::int64_t repeats = 1;
  std::vector<std::size_t> weights = {};
};

/// A layer is what shares a name up to its first number. Layers are alike only if their weights' `variants`, where
/// those are given, are equal too.
std::vector<Block> blocksOf(const Weights& weights, const std::vector<int>& variants = {});

}  // namespace tb::sharding
