#include "core/sharding/weights.h"

#include <map>
#include <set>
#include <unordered_map>

#include "core/base/text.h"

namespace tb::sharding {
namespace {

/// "model.layers.3" for "model.layers.3.mlp.weight"; empty outside the layers.
std::string_view layerOf(std::string_view name) {
  for (std::size_t begin = 0; begin < name.size();) {
    const std::size_t end = std::min(name.find_first_of("./", begin), name.size());
    if (end > begin && name.find_first_not_of("0123456789", begin) >= end) return name.substr(0, end);
    begin = end + 1;
  }
  return {};
}

std::unordered_map<std::string, std::string> moduleTypes(const ModelInfo& model) {
  std::unordered_map<std::string, std::string> types;
  Words path;
  for (const ModuleInfo& module : model.modules) {
    if (module.depth < 1) continue;
    path.resize(static_cast<std::size_t>(module.depth - 1));
    path.push_back(module.name);
    types[join(path, ".")] = module.type;
  }
  return types;
}

/// Guesses a module's type from its name, for a list of parameters that has no module tree.
std::string likelyType(const std::string& module) {
  const std::string last = lowered(module.substr(module.rfind('.') + 1));
  if (contains(Words{"c_attn", "c_fc", "c_proj"}, last)) return "Conv1D";
  const bool embeds = (contains(last, "embed") && last != "embed_out") || contains(Words{"wte", "wpe", "shared"}, last);
  return embeds ? "Embedding" : "";
}

void classify(Weight& weight) {
  using enum Weight::Kind;
  if (weight.name.ends_with("bias")) return;
  if (weight.shape.size() == 2) {
    weight.kind = contains(weight.owner, "Embedding") ? Embedding : Matrix;
    weight.outputsLast = weight.kind == Embedding || weight.owner == "Conv1D";
  } else if (weight.shape.size() == 3 && contains(weight.name, "experts")) {
    weight.kind = Experts;
    weight.outputsLast = weight.owner.starts_with("GptOss") || weight.owner.starts_with("Llama4");
  }
}

}  // namespace

double productOf(const Sizes& sizes) {
  double product = 1;
  for (const std::int64_t size : sizes) product *= static_cast<double>(size);
  return product;
}

int bytesOf(std::string_view dtype) {
  if (dtype.ends_with("128")) return 16;
  if (dtype.starts_with("float4") || dtype.starts_with("float6")) return 1;  // an upper bound: they are packed
  if (dtype.ends_with("64")) return 8;
  if (dtype.ends_with("16")) return 2;
  return contains(dtype, "8") || dtype == "bool" ? 1 : 4;
}

bool markHead(Weights& weights) {
  std::set<std::int64_t> vocabularies;
  for (const Weight& weight : weights) {
    if (weight.kind == Weight::Kind::Embedding) vocabularies.insert(weight.shape.front());
  }
  const auto head = std::find_if(weights.rbegin(), weights.rend(), [&](const Weight& weight) {
    return weight.kind == Weight::Kind::Matrix && layerOf(weight.name).empty() &&
           vocabularies.contains(weight.shape[weight.outputDim()]);
  });
  if (head != weights.rend()) head->givesLogits = true;
  return head != weights.rend();
}

Weights weightsOf(const ModelInfo& model) {
  const auto types = moduleTypes(model);
  Weights weights;
  for (const ParameterInfo& parameter : model.parameters) {
    const std::string module = parameter.name.substr(0, parameter.name.rfind('.'));
    const auto type = types.find(module);
    weights.push_back({.name = parameter.name,
                       .shape = parameter.shape,
                       .elementBytes = bytesOf(parameter.dtype),
                       .owner = type != types.end() ? type->second : likelyType(module)});
    classify(weights.back());
  }
  const bool hasHead = model.task.ends_with("_lm") || model.task == "speech_seq2seq" || model.task.ends_with("to_text");
  if (markHead(weights) || !hasHead || weights.empty()) return weights;
  const auto tied = std::ranges::max_element(weights, {}, [&](const Weight& weight) {
    const std::int64_t rows = weight.kind == Weight::Kind::Embedding ? weight.shape.front() : -1;
    return std::pair(model.config["vocab_size"].integer() == rows, rows);
  });
  tied->givesLogits = tied->kind == Weight::Kind::Embedding;
  return weights;
}

std::vector<Block> blocksOf(const Weights& weights, const std::vector<int>& variants) {
  std::map<std::string_view, std::vector<std::size_t>> members;
  for (std::size_t index = 0; index < weights.size(); ++index) members[layerOf(weights[index].name)].push_back(index);
  std::vector<Block> blocks;
  std::map<Sizes, std::size_t> seen;
  for (auto& [layer, indices] : members) {
    Sizes signature{layer.empty() ? 0 : 1};
    for (const std::size_t index : indices) {
      const Weight& weight = weights[index];
      signature.insert(signature.end(), {variants.empty() ? 0 : variants[index], static_cast<int>(weight.kind),
                                         weight.elementBytes, std::ssize(weight.shape)});
      signature.insert(signature.end(), weight.shape.begin(), weight.shape.end());
    }
    const auto [found, isNew] = seen.emplace(std::move(signature), blocks.size());
    if (isNew) {
      blocks.push_back({!layer.empty(), 1, std::move(indices)});
    } else {
      ++blocks[found->second].repeats;
    }
  }
  return blocks;
}

}  // namespace tb::sharding
