#include "core/sharding/easydel_layout.h"

#include <map>
#include <set>
#include <unordered_set>

#include "core/sharding/pattern.h"

namespace tb::sharding {
namespace {

using Kind = Weight::Kind;

bool isNumber(const std::string& part) {
  return !part.empty() && part.find_first_not_of("0123456789") == std::string::npos;
}

class Converter {
 public:
  Converter(const Weights& weights, std::string_view modelType)
      : mixtral_(modelType == "mixtral"), head_(modelType == "gpt_neox" ? "embed_out" : "lm_head") {
    for (const Weight& weight : weights) names_.insert(weight.name);
    for (const Weight& weight : weights) convert(weight);
    const auto tied = std::ranges::find_if(
        leaves_, [](const Weight& weight) { return weight.givesLogits && weight.kind == Kind::Embedding; });
    if (tied == leaves_.end()) return;
    tied->givesLogits = false;
    Weight head{head_ + "/kernel", {tied->shape[1], tied->shape[0]}, tied->elementBytes, Kind::Matrix, true, true};
    head.trainable = tied->trainable;
    leaves_.push_back(std::move(head));
  }

  Weights take() { return std::move(leaves_); }

 private:
  void convert(Weight weight) {
    Words parts = split(weight.name, '.');
    // peft's wrappers
    if (weight.name.starts_with("base_model.model.")) parts.erase(parts.begin(), parts.begin() + 2);
    if (parts.size() > 1 && parts[parts.size() - 2] == "base_layer") parts.erase(parts.end() - 2);
    if (parts.front() == "lm_head") parts.front() = head_;
    if (mixtral_) std::ranges::replace(parts, std::string("mlp"), std::string("block_sparse_moe"));
    if (parts.size() > 1 && parts[parts.size() - 2] == "experts" && weight.shape.size() > 1)
      return splitFusedExperts(weight, parts);
    if (parts.back() == "weight") parts.back() = leafName(weight);
    if (weight.kind == Kind::Matrix && parts.back() == "kernel") {
      // GPT-2's Conv1D is transposed too, though it is [in, out] already.
      std::swap(weight.shape[0], weight.shape[1]);
      weight.outputsLast = !weight.outputsLast;
    } else if (weight.shape.size() > 2 && parts.back() == "kernel") {  // a convolution's kernel
      std::swap(weight.shape[0], weight.shape[1]);
      std::rotate(weight.shape.begin(), weight.shape.begin() + 2, weight.shape.end());
    }
    const auto experts = std::ranges::find(parts, "experts");
    if (parts.end() - experts > 2 && isNumber(experts[1])) {
      parts.erase(experts + 1);
      return stack(std::move(weight), join(parts, "/"));
    }
    weight.name = join(parts, "/");
    leaves_.push_back(std::move(weight));
  }

  const char* leafName(const Weight& weight) const {
    if (weight.kind == Kind::Embedding) return "embedding";
    const std::string bias = weight.name.substr(0, weight.name.size() - std::string_view("weight").size()) + "bias";
    const bool centres = weight.owner == "LayerNorm" || (!contains(weight.owner, "RMS") && names_.contains(bias));
    return weight.shape.size() == 1 && centres ? "scale" : "kernel";
  }

  /// Converts the fused experts of transformers 5: experts.gate_up_proj and experts.down_proj, or their biases.
  void splitFusedExperts(Weight weight, Words parts) {
    const bool isBias = parts.back().ends_with("_bias");
    if (isBias) parts.back().resize(parts.back().size() - std::string_view("_bias").size());
    if (weight.kind == Kind::Experts && !weight.outputsLast) std::swap(weight.shape[1], weight.shape[2]);
    weight.outputsLast = true;
    Words names{mixtral_ && parts.back() == "down_proj" ? "w2" : parts.back()};
    if (parts.back() == "gate_up_proj") {
      names = mixtral_ ? Words{"w1", "w3"} : Words{"gate_proj", "up_proj"};
      weight.shape.back() /= 2;
    }
    for (const std::string& name : names) {
      parts.back() = name;
      weight.name = join(parts, "/") + (isBias ? "/bias" : "/kernel");
      leaves_.push_back(weight);
    }
  }

  /// Stacks per-expert parameters, as checkpoints store them, along a new first dimension.
  void stack(Weight weight, const std::string& path) {
    const auto [stacked, isNew] = stacks_.emplace(path, leaves_.size());
    if (isNew) {
      weight.name = path;
      weight.shape.insert(weight.shape.begin(), 0);
      if (weight.kind == Kind::Matrix) weight.kind = Kind::Experts;
      leaves_.push_back(std::move(weight));
    }
    ++leaves_[stacked->second].shape.front();
  }

  bool mixtral_;
  std::string head_;
  std::unordered_set<std::string> names_;
  std::map<std::string, std::size_t> stacks_;
  Weights leaves_;
};

/// How a weight is partitioned. Rules are generated in this order, so the more specific names come first.
enum class Layout { ExpertRow, ExpertColumn, ExpertBias, Row, Column };

std::optional<Layout> layoutOf(const Weight& weight, const Words& parts) {
  if (weight.lora != Weight::Lora::None) return std::nullopt;
  const bool row = isRowParallel(join(parts, "/"));
  if (weight.kind == Kind::Experts) return row ? Layout::ExpertRow : Layout::ExpertColumn;
  if (weight.kind != Kind::Other) return row && weight.kind == Kind::Matrix ? Layout::Row : Layout::Column;
  return weight.shape.size() == 2 && contains(parts, "experts") ? std::optional(Layout::ExpertBias) : std::nullopt;
}

Spec specOf(Layout layout) {
  switch (layout) {
    case Layout::ExpertRow: return {{"ep"}, {"tp"}, {}};
    case Layout::ExpertColumn: return {{"ep"}, {}, {"tp"}};
    case Layout::ExpertBias: return {{"ep"}, {"tp"}};
    case Layout::Row: return {{"tp"}, Words{"fsdp", "sp"}};
    case Layout::Column: break;
  }
  return {Words{"fsdp", "sp"}, {"tp"}};
}

/// A regex for as much of the end of a module's path as distinguishes it from modules of another layout.
std::string modulePattern(const Words& module) {
  if (module.empty()) return "";
  std::string name = escapeForPattern(module.back());
  if (module.size() < 2) return name;
  const std::string& parent = module[module.size() - 2];
  if (name != "dense" && !isNumber(name) && parent != "experts") return name;
  return (isNumber(parent) ? "\\d+" : escapeForPattern(parent)) + "/" + name;
}

}  // namespace

Weights toEasyDel(const Weights& weights, std::string_view modelType) {
  return Converter(weights, modelType).take();
}

std::optional<Rules> defaultRules(const Weights& weights) {
  constexpr std::size_t kMaxNamesInRule = 32;
  std::map<std::pair<Layout, std::string>, Words> modules;  // by layout and leaf
  std::set<std::tuple<Layout, std::string, std::string>> seen;
  for (const Weight& weight : weights) {
    Words parts = split(weight.name, '/');
    if (parts.size() > 1 && parts.back() == "value") parts.pop_back();
    const std::optional<Layout> layout = layoutOf(weight, parts);
    if (!layout) continue;
    const std::string leaf = parts.size() > 1 ? "/" + escapeForPattern(parts.back()) : "";
    if (parts.size() > 1) parts.pop_back();
    std::string name = modulePattern(parts);
    if (seen.emplace(*layout, leaf, name).second) modules[{*layout, leaf}].push_back(std::move(name));
    if (seen.size() > kMaxModuleNames) return std::nullopt;
  }
  Rules rules;
  for (const auto& [key, names] : modules) {
    for (std::size_t first = 0; first < names.size(); first += kMaxNamesInRule) {
      const Words some(names.begin() + static_cast<std::ptrdiff_t>(first),
                       names.begin() + static_cast<std::ptrdiff_t>(std::min(first + kMaxNamesInRule, names.size())));
      const std::string any = some.size() == 1 ? some.front() : "(" + join(some, "|") + ")";
      rules.push_back({"(^|/)" + any + key.second + "$", specOf(key.first)});
    }
  }
  if (rules.size() >= kMaxRules) return std::nullopt;
  rules.push_back({".*", {}});
  return rules;
}

const Words& comparedModelTypes() {
  static const Words kTypes = split(
      "gemma gemma2 gemma3_text gpt2 gpt_neox gpt_oss llama mistral mixtral olmo2 phi phi3 qwen2 qwen2_moe qwen3 "
      "qwen3_moe smollm3",
      ' ');
  return kTypes;
}

}  // namespace tb::sharding
