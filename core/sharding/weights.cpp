#include "core/sharding/weights.h"

#include <map>
#include <set>
#include <unordered_map>

#include "core/base/text.h"

namespace tb::sharding {
namespace {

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

int quantizedBitsOf(const ParameterInfo& parameter) {
  if (parameter.dtype == "nf4" || parameter.dtype == "fp4") return 4;
  return parameter.dtype == "int8" && !parameter.trainable && parameter.shape.size() == 2 ? 8 : 0;
}

Weight::Lora loraPartOf(const std::string& name) {
  if (contains(name, ".lora_A.")) return Weight::Lora::A;
  if (contains(name, ".lora_B.")) return Weight::Lora::B;
  if (contains(name, ".lora_magnitude_vector.")) return Weight::Lora::Magnitude;
  return contains(name, ".lora_embedding_") ? Weight::Lora::Other : Weight::Lora::None;
}

void classify(Weight& weight) {
  using enum Weight::Kind;
  weight.lora = loraPartOf(weight.name);
  // peft keeps the original of a module to save, but runs only its copy.
  if (weight.name.ends_with("bias") || weight.lora == Weight::Lora::Other || contains(weight.name, ".original_module."))
    return;
  if (weight.shape.size() == 2) {
    weight.kind = contains(weight.owner, "Embedding") ? Embedding : Matrix;
    weight.outputsLast = weight.kind == Embedding || weight.owner == "Conv1D";
  } else if (weight.shape.size() == 3 && contains(weight.name, "experts")) {
    weight.kind = Experts;
    weight.outputsLast = weight.owner.starts_with("GptOss") || weight.owner.starts_with("Llama4");
  }
}

/// Takes the order of the parameters for that of the forward pass, which an embedding begins wherever it stands.
void markBackward(Weights& weights) {
  const auto first = std::ranges::find_if(weights, &Weight::trainable);
  const auto trainsInput = [](const Weight& one) { return one.trainable && one.kind == Weight::Kind::Embedding; };
  if (first == weights.end() || std::ranges::any_of(weights, trainsInput)) return;
  const std::string_view layer = layerOf(first->name);
  for (auto weight = weights.begin(); weight != first; ++weight)
    weight->inBackward = weight->givesLogits || (!layer.empty() && layerOf(weight->name) == layer);
}

void markTiedHead(Weights& weights, const ModelInfo& model) {
  const bool hasHead = model.task.ends_with("_lm") || model.task == "speech_seq2seq" || model.task.ends_with("to_text");
  if (!hasHead || weights.empty()) return;
  const auto tied = std::ranges::max_element(weights, {}, [&](const Weight& weight) {
    const std::int64_t rows = weight.kind == Weight::Kind::Embedding ? weight.shape.front() : -1;
    return std::pair(model.config["vocab_size"].integer() == rows, rows);
  });
  tied->givesLogits = tied->kind == Weight::Kind::Embedding;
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
    return weight.kind == Weight::Kind::Matrix && weight.lora == Weight::Lora::None && layerOf(weight.name).empty() &&
           vocabularies.contains(weight.shape[weight.outputDim()]);
  });
  if (head != weights.rend()) head->givesLogits = true;
  return head != weights.rend();
}

std::string mainDtypeOf(const ModelInfo& model) {
  std::map<std::string, double> elements{{"float32", 0}};
  for (const ParameterInfo& parameter : model.parameters) {
    if (quantizedBitsOf(parameter) == 0 && loraPartOf(parameter.name) == Weight::Lora::None)
      elements[parameter.dtype] += productOf(parameter.shape);
  }
  return std::ranges::max_element(elements, {}, [](const auto& entry) { return entry.second; })->first;
}

Weights weightsOf(const ModelInfo& model) {
  const std::string mainDtype = mainDtypeOf(model);
  const auto types = moduleTypes(model);
  Weights weights;
  for (const ParameterInfo& parameter : model.parameters) {
    const std::string module = parameter.name.substr(0, parameter.name.rfind('.'));
    const auto type = types.find(module);
    const int bits = quantizedBitsOf(parameter);
    weights.push_back({.name = parameter.name,
                       .shape = parameter.shape,
                       .elementBytes = bytesOf(bits > 0 ? mainDtype : parameter.dtype),
                       .owner = type != types.end() ? type->second : likelyType(module),
                       .trainable = parameter.trainable,
                       .quantizedBits = bits});
    classify(weights.back());
  }
  if (!markHead(weights)) markTiedHead(weights, model);
  markBackward(weights);
  return weights;
}

std::string_view layerOf(std::string_view name) {
  for (std::size_t begin = 0; begin < name.size();) {
    const std::size_t end = std::min(name.find_first_of("./", begin), name.size());
    if (end > begin && name.find_first_not_of("0123456789", begin) >= end) return name.substr(0, end);
    begin = end + 1;
  }
  return {};
}

bool isRowParallel(std::string_view name) {
  static const Words kNames = split("o_proj out_proj down_proj c_proj proj dense_4h_to_h fc2 w2 wo o out down", ' ');
  Words parts = split(replaced(name, '/', '.'), '.');
  if (parts.back() == "weight" || parts.back() == "kernel") parts.pop_back();
  if (parts.size() > 1 && parts.back() == "base_layer") parts.pop_back();
  if (parts.size() < 2) return !parts.empty() && contains(kNames, parts.back());
  const std::string& parent = parts[parts.size() - 2];
  return contains(kNames, parts.back()) ||
         (parts.back() == "dense" && (parent == "output" || parent == "attention" || parent == "self_attn"));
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
                                         weight.elementBytes, weight.trainable ? 1 : 0, weight.inBackward ? 1 : 0,
                                         static_cast<int>(weight.lora), weight.quantizedBits,
                                         weight.tensorSplit ? static_cast<std::int64_t>(2 * weight.tensorSplit->dim) +
                                                                  (weight.tensorSplit->wholeOutside ? 1 : 0)
                                                            : -1,
                                         std::ssize(weight.shape)});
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
