#include "core/sharding/torch_layout.h"

#include <unordered_map>

namespace tb::sharding {
namespace {

void assumePlan(Weights& weights) {
  const Weight* previous = nullptr;
  for (Weight& weight : weights) {
    const bool isMatrix = weight.kind == Weight::Kind::Matrix;
    if (isMatrix && weight.givesLogits) {
      weight.tensorSplit = TensorSplit{weight.outputDim(), true};
    } else if (isMatrix && !layerOf(weight.name).empty()) {
      weight.tensorSplit = TensorSplit{isRowParallel(weight.name) ? weight.inputDim() : weight.outputDim()};
    } else if (weight.name.ends_with(".bias") && weight.shape.size() == 1 && previous != nullptr &&
               previous->kind == Weight::Kind::Matrix && previous->tensorSplit &&
               previous->tensorSplit->dim == previous->outputDim()) {
      weight.tensorSplit = TensorSplit{0, previous->tensorSplit->wholeOutside};
    }
    previous = &weight;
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
