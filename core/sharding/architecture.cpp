#include "core/sharding/architecture.h"

#include <algorithm>

namespace tb::sharding {
namespace {

/// The first positive size under these keys, or 0. Model families name the same thing differently.
std::int64_t firstSize(const Value& config, std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys) {
    if (config[key].integer() > 0) return std::min<std::int64_t>(*config[key].integer(), INT32_MAX);
  }
  return 0;
}

}  // namespace

Architecture Architecture::of(const Value& config) {
  const Value& text = config["text_config"].isMap() ? config["text_config"] : config;
  Architecture facts;
  facts.layers = firstSize(text, {"num_hidden_layers", "n_layer", "n_layers", "num_layers", "decoder_layers"});
  facts.heads = firstSize(text, {"num_attention_heads", "n_head", "n_heads", "num_heads", "decoder_attention_heads"});
  facts.keyValueHeads = firstSize(text, {"num_key_value_heads"});
  if (facts.keyValueHeads == 0) facts.keyValueHeads = facts.heads;
  facts.headSize = firstSize(text, {"head_dim", "d_kv"});
  if (facts.headSize == 0 && facts.heads > 0)
    facts.headSize = firstSize(text, {"hidden_size", "n_embd", "dim", "d_model"}) / facts.heads;
  facts.expertsPerToken = firstSize(text, {"num_experts_per_tok", "experts_per_token", "moe_top_k"});
  facts.longestSequence = firstSize(text, {"max_position_embeddings", "n_positions", "max_target_positions"});
  return facts;
}

std::optional<std::int64_t> sampleLengthOf(const ModelInfo& model) {
  if (const std::int64_t patch = firstSize(model.config, {"patch_size"}); patch > 0) {
    const std::int64_t across = firstSize(model.config, {"image_size"}) / patch;
    if (across > 0) return across * across + 1;
  }
  if (model.sequenceLength) return model.sequenceLength;
  const auto tokens = std::ranges::find_if(
      model.inputs, [](const InputInfo& input) { return input.shape.size() == 2 && input.dtype.starts_with("int"); });
  return tokens != model.inputs.end() ? std::optional(tokens->shape.back()) : std::nullopt;
}

}  // namespace tb::sharding
