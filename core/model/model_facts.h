#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/model/model_info.h"
#include "core/model/model_source.h"

namespace tb {

/// What the rules ask of a model. Whatever is not known is empty.
struct ModelFacts {
  std::string architecture;  // these two as in config.json: "LlamaForCausalLM", "llama"
  std::string modelType;
  std::string dtype;  // as loaded
  std::vector<AttentionCall> attention;
  std::optional<std::int64_t> experts;  // 0 for a dense model
  bool shapesVary = false;

  /// From a config.json that is already on this machine, in the model's folder or the Hub's cache. Runs nothing.
  static ModelFacts fromConfig(const ModelSource& model, std::optional<std::int64_t> sequenceLength);
  /// The same for a name in another framework's file, which need not be that of a model at hand.
  static ModelFacts fromName(const std::string& name, const fs::path& folder,
                             std::optional<std::int64_t> sequenceLength);
  /// Prefers what was seen in the loaded model.
  ModelFacts with(const ModelInfo& info) const;
};

}  // namespace tb
