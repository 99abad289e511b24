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
  Words parts = split(path, '/');
  for (std::string& part : parts) {
    if (!part.empty() && part.find_first_not_of("0123456789") == std::string::npos) part = "*";
  }
  return join(parts, "/");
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
  return std::array{"heads_not_divisible", "kv_heads_not_divisible", "batch_not_divisible", "sequence_not_divisible",
                    "idle_axis"}
      .at(static_cast<std::size_t>(caution));
}

std::string cautionText(const Estimate& mesh) {
  constexpr std::array kTexts{"splits a head", "splits a key head", "uneven batch", "uneven sequence", "idle axis"};
  Words texts;
  for (const Caution caution : mesh.cautions) texts.emplace_back(kTexts.at(static_cast<std::size_t>(caution)));
  return join(texts, ", ");
}

std::string costText(const Estimate& mesh) {
  return mesh.cost ? formatRatio(*mesh.cost) + "×" : std::string(kNotMeasured);
}

std::string verdictText(const Plan& plan) {
  const DeviceMemory& memory = plan.estimate->memory;
  const std::string needed = formatBytes(memory.total());
  const std::string caveat = memory.activations ? "" : ", without activations";
  const std::optional<bool> fits = plan.fits(*plan.estimate);
  if (!fits) return fmt::format("About {} on each device{}", needed, caveat);
  return fmt::format("{}: about {} of {} on each {}{}", *fits ? "Fits" : "Does not fit", needed,
                     formatBytes(plan.capacity()), plan.request.cluster.gpu.name, caveat);
}

std::string conditionsText(const Plan& plan) {
  const auto& [model, settings, cluster, step, mostMeshes] = plan.request;
  Words facts{formatCount(model->parameterCount()) + " parameters",
              settings[keys::precision::weights].isText() ? settings.get(keys::precision::weights) : model->dtype,
              many(cluster.devices, "device", "devices") + " on " + many(cluster.hostCount(), "host", "hosts"),
              step.training ? "training" : "inference", "batch " + formatExactCount(step.batchSize)};
  if (step.sequenceLength) facts.back() += " × " + formatExactCount(*step.sequenceLength);
  if (step.microBatches > 1) facts.push_back(many(step.microBatches, "micro-batch", "micro-batches"));
  if (step.training && step.checkpointing) facts.emplace_back("checkpointing");
  return join(facts, " · ");
}

std::string rankingText(const Plan& plan) {
  if (!plan.ranking && hasErrors(plan.diagnostics))
    return "Meshes are ranked once the rules and the axes' names are valid.";
  if (!plan.ranking) return fmt::format("There are over {} meshes, too many to rank.", formatExactCount(kMaxMeshes));
  const std::string all = many(static_cast<std::int64_t>(plan.ranking->meshCount), "mesh", "meshes");
  if (plan.ranking->meshCount == 0) return "No mesh can be laid over these hosts.";
  if (plan.capacity() <= 0) return all + ", best first.";
  if (plan.ranking->fittingCount > 0) {
    return fmt::format("{} of {} fit, best first.",
                       formatExactCount(static_cast<std::int64_t>(plan.ranking->fittingCount)), all);
  }
  return fmt::format("None of {} fits; these come nearest. Try {}more devices.", all,
                     plan.request.step.training ? "checkpointing, micro-batches or " : "a smaller batch or ");
}

const Words& optimizerNames() {
  static const Words kNames{"adamw", "adamw-master", "momentum", "sgd"};
  return kNames;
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
  std::map<std::tuple<std::string, Sizes, int, int>, std::size_t> places;
  for (std::size_t index = 0; index < plan.shards.size(); ++index) {
    const Weight& weight = weights[index];
    const std::string path = withoutNumbers(weight.name);
    const auto [place, isNew] =
        places.emplace(std::tuple(path, weight.shape, weight.elementBytes, plan.shards[index].rule), groups.size());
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
