#include "core/sharding/model.h"

#include <map>
#include <unordered_set>

#include <fmt/core.h>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/sharding/easydel_layout.h"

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

void readShapes(const Value& mapping, const std::string& prefix, std::vector<ParameterInfo>& parameters) {
  for (const auto& [key, node] : mapping.entries()) {
    const std::string path = prefix + key;
    if (path.size() > kLongestPath) throw badShapes(fmt::format("{} is over 1,000 bytes long.", elided(path, 80)));
    if (node.isMap() && !node["dtype"].isText()) {
      readShapes(node, path + "/", parameters);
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

std::string mainDtypeOf(const std::vector<ParameterInfo>& parameters) {
  std::map<std::string, double> elements{{"float32", 0}};
  for (const ParameterInfo& parameter : parameters) elements[parameter.dtype] += productOf(parameter.shape);
  return std::ranges::max_element(elements, {}, [](const auto& entry) { return entry.second; })->first;
}

}  // namespace

Model Model::of(const ModelInfo& info) {
  Model model{.weights = {},
              .architecture = Architecture::of(info.config),
              .type = info.config["model_type"].text(),
              .dtype = mainDtypeOf(info.parameters),
              .generates = info.task == "causal_lm" || info.task == "image_text_to_text",
              .sequenceLength = sampleLengthOf(info),
              .fullLayerCount = info.fullLayerCount,
              .converted = true};
  model.weights = toEasyDel(weightsOf(info), model.type);
  // A transformers model is inspected on sequences far shorter than those of a job.
  if (const std::int64_t longest = model.architecture.longestSequence; longest > 0 && info.sequenceLength)
    model.sequenceLength = std::min(longest, kUsualSequenceLength);
  return model;
}

Model Model::fromShapes(const Value& shapes, bool convert) {
  ModelInfo info;
  readShapes(shapes, "", info.parameters);
  if (info.parameters.empty()) throw badShapes("The file lists no parameters.");
  std::unordered_set<std::string_view> seen;
  for (const ParameterInfo& parameter : info.parameters) {
    if (!seen.insert(parameter.name).second)
      throw badShapes(fmt::format("{} is listed twice.", elided(parameter.name, 80)));
  }
  const auto anyNameHas = [&](const char* part) {
    return std::ranges::any_of(info.parameters, [&](const ParameterInfo& one) { return contains(one.name, part); });
  };
  Model model{.weights = {}, .dtype = mainDtypeOf(info.parameters)};
  if (convert && !anyNameHas("/") && anyNameHas(".weight")) {
    model = of(info);
  } else {
    std::ranges::transform(info.parameters, std::back_inserter(model.weights), weightAtPath);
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

}  // namespace tb::sharding
