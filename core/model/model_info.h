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
  std::int64_t parameterCount = 0;  // including its children's
  std::int64_t parameterBytes = 0;
  std::int64_t trainableParameterCount = 0;
};

struct ParameterInfo {
  std::string name;  // in full, as in a state dict: "model.layers.0.mlp.up_proj.weight"
  std::vector<std::int64_t> shape;
  std::string dtype;  // torch's name, such as "bfloat16"; or "nf4" or "fp4", whose shape is the unpacked one
  bool trainable = true;
};

struct InputInfo {
  std::string name;
  std::string dtype;
  std::vector<std::int64_t> shape;        // of the first sample
  std::vector<std::int64_t> dynamicAxes;  // the axes whose size differs between samples
  std::optional<double> least = {};       // the range of the first sample's values
  std::optional<double> most = {};

  /// The shape as "4 × 128", with a star on each dynamic axis.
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
  std::optional<std::int64_t> newTokens;  // in generation: for each row of the batch, in a step
  std::int64_t sampleCount = 0;
  std::int64_t stepsInPass = 0;         // the steps that take each sample equally often; 0 if it is one for each
  std::optional<double> tokensInBatch;  // of padded batches: the mean, without the padding
  Value adapter;                        // the LoRA adapter as peft made it, with the keys of workload.adapter; or null
  std::vector<InputInfo> inputs;
  std::vector<ModuleInfo> modules;       // depth first
  std::vector<AttentionCall> attention;  // each distinct call that was seen
  /// Lists a tied weight once, under its first name. Like `config`, it is left out of toValue().
  std::vector<ParameterInfo> parameters;
  Value config;                                 // any transformers config with its defaults, and `tensor_plan`
  std::optional<std::int64_t> fullLayerCount;   // the original count, if workload.layers cut the model
  std::vector<std::string> strippedPrefixes;    // removed from the checkpoint's keys
  std::vector<std::string> unloadedParameters;  // those missing from the model's own checkpoint
  Value script;                                 // for a command, what it was seen to do: see docs/results.md

  static ModelInfo fromValue(const Value& value);
  Value toValue() const;

  /// The task in words: "causal language model".
  std::string taskText() const;
  /// Adds the noun to a count: "124M parameters", or "stored values" for a weights file whose integers may be packed.
  std::string countText(const std::string& count) const {
    return count + (task == "weights" && trainableParameterCount < parameterCount ? " stored values" : " parameters");
  }
  std::vector<std::string> dtypes() const;
};

}  // namespace tb
