#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/model/model_info.h"
#include "core/model/model_source.h"

namespace tb {

class ModuleTree;

/// The properties of a model that the validation rules depend on. Unknown ones are empty.
struct ModelFacts {
  std::string architecture;  // this and modelType are as in config.json: "LlamaForCausalLM", "llama"
  std::string modelType;
  std::string dtype;  // as loaded
  std::vector<AttentionCall> attention;
  std::optional<std::int64_t> experts;  // 0 for a dense model
  bool shapesVary = false;
  bool isAdapter = false;                     // a saved adapter; the other facts are its base model's
  std::shared_ptr<const ModuleTree> modules;  // known only once the model is loaded

  /// Reads a config.json that is already on this machine, in the model's folder or the Hub's cache. Runs no code.
  static ModelFacts fromConfig(const ModelSource& model, std::optional<std::int64_t> sequenceLength);
  /// Like fromConfig(), for a model named in another framework's file. Empty if the name cannot be resolved.
  static ModelFacts fromName(const std::string& name, const fs::path& folder,
                             std::optional<std::int64_t> sequenceLength);
  /// A copy in which what a runner saw in the loaded model overrides the config.
  ModelFacts with(const ModelInfo& info) const;
};

}  // namespace tb
