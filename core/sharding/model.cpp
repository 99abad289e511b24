#include "core/sharding/model.h"

#include <unordered_set>

#include <fmt/core.h>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/sharding/easydel_layout.h"
#include "core/sharding/torch_layout.h"

namespace tb::sharding {
namespace {

constexpr std::int64_t kUsualSequenceLength = 2048;
constexpr std::size_t kLongestPath = 1'000;
constexpr double kMaxElements = 1e15;

Error badShapes(const std::string& cause) {
  return {Error::Kind::Invalid, "bad_params", cause,
          R"(Map each path to its shape, such as {"lm_head/kernel": [4096, 32000]}, flat or nested.)"};
}

ParameterInfo readShape(const std::string& path, const Value& node) {
  const bool typed = node.isMap();
  const Value& sizes = typed ? node["shape"] : node;
  ParameterInfo parameter{path, {}, typed ? lowered(node["dtype"].text()) : "float32"};
  for (const Value& size : sizes.items()) parameter.shape.push_back(size.integer().value_or(-1));
  if (!sizes.isList() || std::ranges::any_of(parameter.shape, [](std::int64_t size) { return size < 0; }))
    throw badShapes(fmt::format("The shape of {} is not a list of sizes.", elided(path, 80)));
  if (productOf(parameter.shape) > kMaxElements)
    throw badShapes(fmt::format("{} has over 10^15 elements.", elided(path, 80)));
  return parameter;
}

void readLevel(const Value& mapping, const std::string& prefix, std::vector<ParameterInfo>& parameters) {
  for (const auto& [key, node] : mapping.entries()) {
    const std::string path = prefix + key;
    if (path.size() > kLongestPath) throw badShapes(fmt::format("{} is over 1,000 bytes long.", elided(path, 80)));
    if (node.isMap() && !node["dtype"].isText()) {
      readLevel(node, path + "/", parameters);
    } else {
      parameters.push_back(readShape(path, node));
    }
  }
}

Weight weightAtPath(const ParameterInfo& parameter) {
  Weight weight{parameter.name, parameter.shape, bytesOf(parameter.dtype)};
  weight.outputsLast = true;
  if (contains(weight.name, "/bias")) return weight;
  if (weight.shape.size() == 2)
    weight.kind = contains("/" + weight.name + "/", "/embedding/") ? Weight::Kind::Embedding : Weight::Kind::Matrix;
  if (weight.shape.size() == 3 && contains(weight.name, "experts")) weight.kind = Weight::Kind::Experts;
  return weight;
}

}  // namespace

Model Model::of(const ModelInfo& info, Framework framework) {
  Model model{.framework = framework,
              .weights = weightsOf(info),
              .architecture = Architecture::of(info.config),
              .type = info.config["model_type"].text(),
              .dtype = mainDtypeOf(info),
              .generates = info.task == "causal_lm" || info.task == "image_text_to_text",
              .sequenceLength = sampleLengthOf(info),
              .fullLayerCount = info.fullLayerCount,
              .adapterDropout = info.adapter["dropout"].number() > 0};
  if (framework == Framework::PyTorch) {
    applyTensorPlan(model, info.config["tensor_plan"]);
  } else {
    model.weights = toEasyDel(model.weights, model.type);
    model.layoutAssumed = !contains(comparedModelTypes(), model.type) || model.hasAdapter();
  }
  // A transformers model is inspected on sequences far shorter than those of a job.
  if (const std::int64_t longest = model.architecture.longestSequence; longest > 0 && info.sequenceLength)
    model.sequenceLength = std::min(longest, kUsualSequenceLength);
  return model;
}

ModelInfo readShapes(const Value& shapes) {
  ModelInfo info;
  readLevel(shapes, "", info.parameters);
  if (info.parameters.empty()) throw badShapes("The file lists no parameters.");
  std::unordered_set<std::string_view> seen;
  for (const ParameterInfo& parameter : info.parameters) {
    if (!seen.insert(parameter.name).second)
      throw badShapes(fmt::format("{} is listed twice.", elided(parameter.name, 80)));
  }
  return info;
}

bool hasTorchNames(const ModelInfo& shapes) {
  const auto anyNameHas = [&](const char* part) {
    return std::ranges::any_of(shapes.parameters, [&](const ParameterInfo& one) { return contains(one.name, part); });
  };
  return !anyNameHas("/") && anyNameHas(".weight");
}

Model Model::fromShapes(const ModelInfo& shapes, Framework framework, bool convert) {
  Model model{.framework = framework, .weights = {}, .dtype = mainDtypeOf(shapes)};
  if (framework == Framework::PyTorch || (convert && hasTorchNames(shapes))) {
    model = of(shapes, framework);
  } else {
    std::ranges::transform(shapes.parameters, std::back_inserter(model.weights), weightAtPath);
    markHead(model.weights);
  }
  if (std::ranges::count(model.weights, Weight::Kind::Embedding, &Weight::kind) > 0)
    model.sequenceLength = kUsualSequenceLength;
  return model;
}

double Model::parameterCount() const {
  double count = 0;
  for (const Weight& weight : weights) count += productOf(weight.shape);
  return count;
}

double Model::trainableCount() const {
  double count = 0;
  for (const Weight& weight : weights) count += weight.trainable ? productOf(weight.shape) : 0;
  return count;
}

int Model::quantizedBits() const {
  return weights.empty() ? 0 : std::ranges::max_element(weights, {}, &Weight::quantizedBits)->quantizedBits;
}

bool Model::hasAdapter() const {
  return std::ranges::any_of(weights, [](const Weight& weight) { return weight.lora != Weight::Lora::None; });
}

}  // namespace tb::sharding
