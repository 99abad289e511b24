#include "core/sharding/wording.h"

#include <array>
#include <map>

#include <fmt/core.h>

#include "core/base/units.h"

namespace tb::sharding {
namespace {

std::string many(std::int64_t count, const char* one, const char* several) {
  return fmt::format("{} {}", formatExactCount(count), count == 1 ? one : several);
}

std::string withoutNumbers(const std::string& path) {
  const char* separator = contains(path, "/") ? "/" : ".";
  Words parts = split(path, *separator);
  for (std::string& part : parts) {
    if (!part.empty() && part.find_first_not_of("0123456789") == std::string::npos) part = "*";
  }
  return join(parts, separator);
}

}  // namespace

std::string meshText(const Words& names, const Sizes& dims) {
  Words axes;
  for (std::size_t axis = 0; axis < dims.size(); ++axis) {
    if (dims[axis] != 1) axes.push_back(fmt::format("{} {}", elided(names[axis], 40), dims[axis]));
  }
  return axes.empty() ? "one device" : join(axes, " × ");
}

std::string shapeText(const Sizes& shape) {
  Words sizes;
  for (const std::int64_t size : shape) sizes.push_back(std::to_string(size));
  return sizes.empty() ? "scalar" : join(sizes, " × ");
}

std::string specText(const Spec& spec) {
  Words entries;
  for (const Words& axes : spec) entries.push_back(axes.empty() ? "–" : join(axes, "·"));
  return std::ranges::all_of(spec, &Words::empty) ? "whole" : join(entries, ", ");
}

const char* codeOf(Caution caution) {
  return std::array{"heads_not_divisible", "kv_heads_not_divisible", "batch_not_divisible",    "sequence_not_divisible",
                    "idle_axis",           "no_tensor_plan",         "features_not_divisible", "scalar_parameter",
                    "quantized_shards",    "optimizer_on_shards"}
      .at(static_cast<std::size_t>(caution));
}

std::string cautionText(const Estimate& mesh) {
  constexpr std::array kTexts{
      "splits a head",  "splits a key head", "uneven batch", "uneven sequence",          "idle axis",
      "no plan for tp", "uneven features",   "a scalar",     "splits quantized weights", "optimizer takes no shards"};
  Words texts;
  for (const Caution caution : mesh.cautions) texts.emplace_back(kTexts.at(static_cast<std::size_t>(caution)));
  return join(texts, ", ");
}

std::string costText(const Estimate& mesh) {
  return mesh.cost ? formatRatio(*mesh.cost) + "×" : std::string(kNotMeasured);
}

std::string verdictText(const Plan& plan) {
  if (!plan.estimate->runs) return fmt::format("{} cannot run this mesh", labelOf(plan.framework()));
  const DeviceMemory& memory = plan.estimate->memory;
  const std::string needed = formatBytes(memory.total());
  const std::string caveat = memory.activations ? "" : ", without activations";
  const std::optional<bool> fits = plan.fits(*plan.estimate);
  if (!fits) return fmt::format("About {} on each device{}", needed, caveat);
  return fmt::format("{}: about {} of {} on each {}{}", *fits ? "Fits" : "Does not fit", needed,
                     formatBytes(plan.capacity()), plan.request.cluster.gpu.name, caveat);
}

std::string frameworkText(const Plan& plan) {
  if (plan.framework() == Framework::PyTorch) return "Planned for PyTorch's FSDP2 and tensor parallelism.";
  const std::string& reason = plan.request.frameworkReason;
  return reason.empty() ? "Planned for EasyDeL." : fmt::format("Planned for EasyDeL, since {}.", reason);
}

std::string conditionsText(const Plan& plan) {
  const auto& [model, settings, cluster, step, mostMeshes, frameworkReason] = plan.request;
  const bool partly = step.training && model->trainableCount() < model->parameterCount();
  Words facts{formatCount(model->parameterCount()) + " parameters" +
                  (partly ? ", " + formatCount(model->trainableCount()) + " trained" : ""),
              settings[keys::precision::weights].isText() ? settings.get(keys::precision::weights) : model->dtype,
              many(cluster.devices, "device", "devices") + " on " + many(cluster.hostCount(), "host", "hosts"),
              step.training ? "training" : "inference", "batch " + formatExactCount(step.batchSize)};
  if (step.sequenceLength) facts.back() += " × " + formatExactCount(*step.sequenceLength);
  if (model->quantizedBits() > 0) facts[1] += fmt::format(" and {}-bit", model->quantizedBits());
  if (step.microBatches > 1) facts.push_back(many(step.microBatches, "micro-batch", "micro-batches"));
  if (step.training && step.checkpointing) facts.emplace_back("checkpointing");
  if (step.training && step.chunkedLoss) facts.emplace_back("chunked loss");
  if (step.training && step.optimizer != &optimizers().front()) facts.emplace_back(step.optimizer->name);
  return join(facts, " · ");
}

std::string rankingText(const Plan& plan) {
  if (!plan.ranking && hasErrors(plan.diagnostics))
    return "Meshes are ranked once the rules and the axes' names are valid.";
  if (!plan.ranking) return fmt::format("There are over {} meshes, too many to rank.", formatExactCount(kMaxMeshes));
  const std::string all = many(static_cast<std::int64_t>(plan.ranking->meshCount), "mesh", "meshes");
  if (plan.ranking->meshCount == 0)
    return fmt::format("{} can run no mesh on these devices.", labelOf(plan.framework()));
  if (plan.capacity() <= 0) return all + ", best first.";
  if (plan.ranking->fittingCount > 0) {
    return fmt::format("{} of {} fit, best first.",
                       formatExactCount(static_cast<std::int64_t>(plan.ranking->fittingCount)), all);
  }
  return fmt::format("None of {} fits; these come nearest. Try {}more devices.", all,
                     plan.request.step.training ? "checkpointing, micro-batches or " : "a smaller batch or ");
}

std::vector<Part> partsOf(const DeviceMemory& memory) {
  return {{"Weights", memory.weights},
          {"Gradients", memory.gradients},
          {"Optimizer state", memory.optimizer},
          {"Gathered weights", memory.gathered, true},
          {"Activations", memory.activations, true}};
}

std::vector<Part> partsOf(const Traffic& traffic) {
  return {{"Gathering weights", traffic.weights, true},
          {"Reducing gradients", traffic.gradients, true},
          {"Along tp", traffic.tensor, true},
          {"Along ep", traffic.expert, true},
          {"Along sp", traffic.sequence, true}};
}

std::vector<ParameterGroup> groupParameters(const Plan& plan) {
  const Weights& weights = plan.request.model->weights;
  std::vector<ParameterGroup> groups;
  std::map<std::tuple<std::string, Sizes, int, int, Spec>, std::size_t> places;
  for (std::size_t index = 0; index < plan.shards.size(); ++index) {
    const Weight& weight = weights[index];
    const std::string path = withoutNumbers(weight.name);
    const auto [place, isNew] = places.emplace(
        std::tuple(path, weight.shape, weight.elementBytes, plan.shards[index].rule, plan.shards[index].spec),
        groups.size());
    if (isNew) {
      groups.push_back({weight.name, index});
    } else {
      groups[place->second].path = path;
      ++groups[place->second].count;
    }
  }
  return groups;
}

}  // namespace tb::sharding
