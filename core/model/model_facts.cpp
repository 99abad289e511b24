#include "core/model/model_facts.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/document/json.h"
#include "core/model/module_tree.h"

namespace tb {
namespace {

constexpr std::size_t kMaxConfigBytes = std::size_t{4} << 20;

fs::path hubCache() {
  for (const char* variable : {"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}) {
    if (std::string chosen = environmentVariable(variable); !chosen.empty()) return chosen;
  }
  const fs::path home = environmentVariable("HF_HOME");
  return (home.empty() ? cacheFolder().parent_path() / "huggingface" : home) / "hub";
}

Value readConfig(const ModelSource& model, const char* name = "config.json") {
  try {
    fs::path folder = model.location;
    if (model.kind == ModelSource::Kind::HubId) {
      folder = hubCache() / ("models--" + join(split(model.location, '/'), "--"));
      folder = folder / "snapshots" / trimmed(readHead(folder / "refs" / "main", 64));
    } else if (model.kind != ModelSource::Kind::Folder) {
      return {};
    }
    return parseJson(readFile(folder / name, kMaxConfigBytes)).value_or(Value());
  } catch (const Error&) {
    return {};
  }
}

/// The config of the model that a saved adapter names. A relative path may start from any folder above the adapter.
Value readBaseConfig(const ModelSource& adapter, const std::string& base) {
  using enum ModelSource::Kind;
  for (fs::path start = adapter.location; adapter.kind == Folder && start.has_relative_path();
       start = start.parent_path()) {
    if (isFile(start / base / "config.json")) return readConfig({Folder, (start / base).string(), ""});
  }
  return readConfig({HubId, base, ""});
}

/// The value of the first key that is set, since model families name the same thing differently.
const Value& firstOf(const Value& config, std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys) {
    if (!config[key].isNull()) return config[key];
  }
  return config[""];
}

std::int64_t sizeOf(const Value& config, std::initializer_list<std::string_view> keys) {
  return std::clamp<std::int64_t>(firstOf(config, keys).integer().value_or(0), 0, INT32_MAX);
}

}  // namespace

ModelFacts ModelFacts::fromConfig(const ModelSource& model, std::optional<std::int64_t> sequenceLength) {
  const Value adapter = readConfig(model, "adapter_config.json");
  const Value whole =
      adapter.isMap() ? readBaseConfig(model, adapter["base_model_name_or_path"].text()) : readConfig(model);
  ModelFacts facts;
  facts.isAdapter = adapter.isMap();
  if (!whole.isMap()) return facts;
  const Value& config = whole["text_config"].isMap() ? whole["text_config"] : whole;
  if (const Words names = whole["architectures"].texts(); !names.empty()) facts.architecture = names.front();
  facts.modelType = whole["model_type"].text();
  facts.dtype = firstOf(whole, {"dtype", "torch_dtype"}).text();
  facts.experts = sizeOf(config, {"num_local_experts", "num_experts", "n_routed_experts"});

  AttentionCall call;
  const std::int64_t heads = sizeOf(config, {"num_attention_heads", "n_head", "n_heads"});
  call.headSize = sizeOf(config, {"qk_nope_head_dim"}) + sizeOf(config, {"qk_rope_head_dim"});
  if (call.headSize == 0) call.headSize = sizeOf(config, {"head_dim"});
  if (call.headSize == 0 && heads > 0)
    call.headSize = sizeOf(config, {"hidden_size", "n_embd", "dim", "d_model"}) / heads;
  call.valueHeadSize = config["v_head_dim"].integer().value_or(call.headSize);
  call.dropout =
      firstOf(config, {"attention_dropout", "attn_pdrop", "attention_probs_dropout_prob"}).number().value_or(0);
  const std::int64_t window = config["use_sliding_window"] == Value(false) ? 0 : sizeOf(config, {"sliding_window"});
  call.masked = window > 0 && sequenceLength >= window;
  if (call.headSize > 0) facts.attention.push_back(call);
  return facts;
}

ModelFacts ModelFacts::fromName(const std::string& name, const fs::path& folder,
                                std::optional<std::int64_t> sequenceLength) {
  try {
    return name.empty() ? ModelFacts() : fromConfig(ModelSource::resolve(name, folder), sequenceLength);
  } catch (const Error&) {
    return {};
  }
}

ModelFacts ModelFacts::with(const ModelInfo& info) const {
  ModelFacts facts = *this;
  if (info.parametersByDtype.size() == 1) facts.dtype = info.parametersByDtype.front().first;
  if (!info.attention.empty()) facts.attention = info.attention;
  if (!info.modules.empty() && info.task != "weights") facts.modules = std::make_shared<const ModuleTree>(info);
  facts.shapesVary = std::any_of(info.inputs.begin(), info.inputs.end(),
                                 [](const InputInfo& input) { return !input.dynamicAxes.empty(); });
  return facts;
}

}  // namespace tb
