#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/document/value.h"

namespace tb {

struct ModuleInfo {
  std::string name;  // within its parent; empty for the root
  std::string type;
  int depth = 0;
  std::int64_t parameterCount = 0;  // with its children's
  std::int64_t parameterBytes = 0;
};

struct ParameterInfo {
  std::string name;  // in full, as in a state dict: "model.layers.0.mlp.up_proj.weight"
  std::vector<std::int64_t> shape;
  std::string dtype;  // torch's name: "bfloat16"
};

struct InputInfo {
  std::string name;
  std::string dtype;
  std::vector<std::int64_t> shape;        // of the first sample
  std::vector<std::int64_t> dynamicAxes;  // those that differ between samples
  std::optional<double> least = {};       // of the first sample's values
  std::optional<double> most = {};

  /// "4 × 128", with a star on each dynamic axis.
  std::string shapeText() const;
};

/// How a model calls scaled_dot_product_attention.
struct AttentionCall {
  std::int64_t headSize = 0;  // of queries and keys; 0 if unknown
  std::int64_t valueHeadSize = 0;
  double dropout = 0;
  bool masked = false;
  bool causalAcrossLengths = false;  // is_causal, with fewer or more queries than keys
};

/// What a runner found in a model.
struct ModelInfo {
  std::string architecture;
  std::string task;
  std::int64_t parameterCount = 0;
  std::int64_t trainableParameterCount = 0;
  std::int64_t parameterBytes = 0;
  std::vector<std::pair<std::string, std::int64_t>> parametersByDtype;
  std::optional<std::int64_t> batchSize;
  std::optional<std::int64_t> sequenceLength;
  std::int64_t sampleCount = 0;
  std::vector<InputInfo> inputs;
  std::vector<ModuleInfo> modules;       // depth first
  std::vector<AttentionCall> attention;  // each distinct call that was seen
  /// Tied weights once, under their first name. Like `config`, it is left out of toValue().
  std::vector<ParameterInfo> parameters;
  Value config;                                 // of a transformers model, with its defaults filled in; otherwise null
  std::optional<std::int64_t> fullLayerCount;   // where workload.layers has cut the model
  std::vector<std::string> strippedPrefixes;    // from the keys of its weights
  std::vector<std::string> unloadedParameters;  // those that its own weights lack

  static ModelInfo fromValue(const Value& value);
  Value toValue() const;

  /// "causal language model".
  std::string taskText() const;
  std::vector<std::string> dtypes() const;
};

}  // namespace tb
