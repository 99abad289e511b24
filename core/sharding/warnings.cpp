#include "core/sharding/warnings.h"

#include <map>

#include <fmt/core.h>

#include "core/base/units.h"
#include "core/sharding/wording.h"

namespace tb::sharding {
namespace {

void warn(Plan& plan, const char* code, const char* key, std::string message, Span span = {}) {
  plan.diagnostics.push_back({Severity::Warning, code, std::move(message), {"sharding", key}, span});
}

std::int64_t waysOfNames(const Plan& plan, const Words& axes) {
  std::int64_t ways = 1;
  for (const std::string& name : axes) {
    const auto found = std::ranges::find(plan.names, name);
    if (found != plan.names.end()) ways *= plan.dims[static_cast<std::size_t>(found - plan.names.begin())];
  }
  return ways;
}

/// Warns of splits that EasyDeL drops: once for each rule, dimension and size, however many layers repeat it.
void warnAboutShards(Plan& plan) {
  constexpr std::size_t kMaxWarnings = 50;
  const Weights& weights = plan.request.model->weights;
  using Case = std::tuple<int, std::size_t, std::int64_t>;  // a size of -1 stands for a missing dimension
  std::map<Case, std::vector<std::size_t>> cases;
  for (std::size_t index = 0; index < weights.size(); ++index) {
    const Shard& shard = plan.shards[index];
    if (shard.rule == kNoRule) continue;
    const Spec& asked = plan.rules[static_cast<std::size_t>(shard.rule)].spec;
    for (std::size_t dim = 0; dim < asked.size(); ++dim) {
      const bool exists = dim < shard.spec.size();
      if (exists ? shard.spec[dim] != asked[dim] : waysOfNames(plan, asked[dim]) > 1)
        cases[{shard.rule, dim, exists ? weights[index].shape[dim] : -1}].push_back(index);
    }
  }
  std::size_t shown = 0;
  for (const auto& [key, members] : cases) {
    if (++shown > kMaxWarnings) break;
    const auto [number, dim, size] = key;
    const Rule& rule = plan.rules[static_cast<std::size_t>(number)];
    const std::string subject = elided(weights[members.front()].name, 80) +
                                (members.size() > 1 ? fmt::format(" and {} more", members.size() - 1) : "");
    const std::string axes = elided(join(rule.spec[dim], " × "), 80);
    if (size < 0) {
      warn(plan, "spec_too_long", "rules",
           fmt::format("{}: rule {} splits dimension {} over {}, but there is none, so that is silently dropped.",
                       subject, number, dim, axes),
           rule.span);
    } else {
      warn(plan, "dimension_left_whole", "axis_dims",
           fmt::format("{}: {} ({}) does not divide {}, so dimension {} is silently left whole.", subject, axes,
                       waysOfNames(plan, rule.spec[dim]), formatExactCount(size), dim));
    }
  }
}

std::string unevenFeaturesText(const Weights& weights, std::int64_t ways) {
  for (const Weight& weight : weights) {
    const auto& split = weight.tensorSplit;
    if (!split || split->wholeOutside || weight.shape[split->dim] % ways == 0) continue;
    return fmt::format("tp ({}) does not divide the {} features of {}, so PyTorch cannot split it.", ways,
                       formatExactCount(weight.shape[split->dim]), elided(weight.name, 80));
  }
  return {};
}

void warnAboutCaution(Plan& plan, Caution caution) {
  const Architecture& model = plan.request.model->architecture;
  const Step& step = plan.request.step;
  const std::int64_t tensorWays = waysOfNames(plan, {"tp"});
  std::string message;
  switch (caution) {
    case Caution::Heads:
    case Caution::KeyValueHeads:
      message = fmt::format(
          "tp ({}) does not divide the {} {} heads, so {}.", tensorWays,
          caution == Caution::Heads ? model.heads : model.keyValueHeads,
          caution == Caution::Heads ? "attention" : "key and value",
          plan.estimate->runs ? "a head's weights lie on several devices" : "PyTorch cannot split the attention");
      break;
    case Caution::NoTensorPlan: message = plan.request.model->tensorRefusal; break;
    case Caution::Features: message = unevenFeaturesText(plan.request.model->weights, tensorWays); break;
    case Caution::Scalar: {
      const auto scalar = std::ranges::find(plan.request.model->weights, Sizes(), &Weight::shape);
      message = fmt::format("FSDP cannot split {}, which is a scalar. Give it the shape [1], or use the dp axis alone.",
                            elided(scalar->name, 80));
      break;
    }
    case Caution::Quantized:
      message =
          plan.request.model->quantizedBits() == 8
              ? "FSDP cannot split 8-bit weights. Use only the dp axis."
              : "FSDP splits 4-bit weights only in a job that sets bnb_4bit_quant_storage to a floating-point dtype. "
                "tunebench measures them only on the dp axis.";
      break;
    case Caution::Optimizer:
      message =
          fmt::format("The optimizer {} cannot update shards. Use only the dp axis, or adamw.", step.optimizer->name);
      break;
    case Caution::Batch:
      message =
          fmt::format("A batch of {} cannot be split evenly {} ways{}.", formatExactCount(step.batchSize),
                      formatExactCount(plan.estimate->batchWays),
                      step.microBatches > 1 ? fmt::format(" in each of {} micro-batches", step.microBatches) : "");
      break;
    case Caution::Sequence:
      message = step.sequenceLength ? fmt::format("sp ({}) does not divide the sequence length, {}.",
                                                  waysOfNames(plan, {"sp"}), formatExactCount(*step.sequenceLength))
                                    : "sp splits sequences, and this model is not known to take any.";
      break;
    case Caution::IdleAxis: message = "tp or ep splits no parameter, so the devices along it repeat the same work.";
  }
  warn(plan, codeOf(caution), "axis_dims", std::move(message));
}

void warnAboutModel(Plan& plan) {
  const Model& model = *plan.request.model;
  if (model.fullLayerCount) {
    warn(plan, "layers_cut", "rules",
         fmt::format("The workload cuts the model's {} layers, and this plan is for the cut model.",
                     *model.fullLayerCount));
  }
  if (!model.layoutAssumed) return;
  if (model.framework == Framework::EasyDeL) {
    const std::string subject = model.hasAdapter() ? "an adapter" : model.type.empty() ? "this model" : model.type;
    warn(plan, "layout_assumed", "rules",
         fmt::format("Paths and default rules follow EasyDeL's conventions, but have not been compared with it for {}.",
                     elided(subject, 40)));
  } else if (waysOfNames(plan, {"tp"}) > 1) {
    warn(plan, "layout_assumed", "axis_dims",
         "Shapes alone do not show a model's tp_plan, so that of a usual decoder is assumed. Give the model itself.");
  }
}

void warnAboutFit(Plan& plan) {
  if (plan.fits(*plan.estimate) != false) return;
  warn(plan, "does_not_fit", "axis_dims",
       fmt::format("A device needs about {}, and has {}.", formatBytes(plan.estimate->memory.total()),
                   formatBytes(plan.capacity())));
}

void offerBestMesh(const Plan& plan, Diagnostic& warning) {
  if (!plan.ranking || plan.ranking->fittingCount == 0 || plan.ranking->best.empty()) return;
  const Sizes& best = plan.ranking->best.front().dims;
  warning.fix = Fix{"Use " + meshText(plan.names, best),
                    {Edit::set({"sharding", "axis_dims"}, best), Edit::remove({"sharding", "dcn_axis_dims"})}};
}

}  // namespace

void addWarnings(Plan& plan) {
  const std::size_t first = plan.diagnostics.size();
  if (plan.estimate->runs) warnAboutFit(plan);
  for (const Caution caution : plan.estimate->cautions) warnAboutCaution(plan, caution);
  if (!plan.estimate->runs || plan.fits(*plan.estimate) == false) offerBestMesh(plan, plan.diagnostics[first]);
  warnAboutShards(plan);
  warnAboutModel(plan);
}

}  // namespace tb::sharding
