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

struct InputInfo {
  std::string name;
  std::string dtype;
  std::vector<std::int64_t> shape;        // of the first sample
  std::vector<std::int64_t> dynamicAxes;  // those that differ between samples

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

  static ModelInfo fromValue(const Value& value);
  Value toValue() const;

  /// "causal language model".
  std::string taskText() const;
  std::vector<std::string> dtypes() const;
};

}  // namespace tb
