#include "core/sharding/torch_layout.h"

#include <unordered_map>

namespace tb::sharding {
namespace {

void assumePlan(Weights& weights) {
  std::unordered_map<std::string, TensorSplit> biases;  // a bias is split with its matrix's outputs
  for (Weight& weight : weights) {
    const bool isMatrix = weight.kind == Weight::Kind::Matrix;
    if (isMatrix && weight.givesLogits) {
      weight.tensorSplit = TensorSplit{weight.outputDim(), true};
    } else if (isMatrix && !layerOf(weight.name).empty()) {
      weight.tensorSplit = TensorSplit{isRowParallel(weight.name) ? weight.inputDim() : weight.outputDim()};
    }
    if (weight.tensorSplit && weight.tensorSplit->dim == weight.outputDim())
      biases[weight.name.substr(0, weight.name.rfind('.')) + ".bias"] = {0, weight.tensorSplit->wholeOutside};
  }
  for (Weight& weight : weights) {
    const auto bias = biases.find(weight.name);
    if (bias != biases.end() && weight.shape.size() == 1) weight.tensorSplit = bias->second;
  }
}

}  // namespace

void applyTensorPlan(Model& model, const Value& plan) {
  if (model.hasAdapter()) {
    model.tensorRefusal = "The tp axis cannot split layers that have an adapter. Use dp or fsdp.";
    return;
  }
  model.layoutAssumed = plan.isNull();
  if (model.layoutAssumed) return assumePlan(model.weights);
  model.tensorRefusal = plan["refusal"].text();
  std::unordered_map<std::string_view, const Value*> splits;
  for (const auto& [name, split] : plan["splits"].entries()) splits.emplace(name, &split);
  for (Weight& weight : model.weights) {
    const auto found = splits.find(weight.name);
    if (found == splits.end()) continue;
    const Value& split = *found->second;
    const auto dim = static_cast<std::size_t>(split["dim"].integer().value_or(0));
    if (dim < weight.shape.size()) weight.tensorSplit = TensorSplit{dim, split["whole_outside"].isTrue()};
  }
}

}  // namespace tb::sharding
