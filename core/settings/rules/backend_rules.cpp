// Rules for the backends that come in other packages, and for the settings of a training step.

#include <fmt/core.h>

#include "core/backends/backend.h"
#include "core/settings/rules/rule_groups.h"
#include "core/settings/sections/graph_capture.h"

namespace tb {
namespace {

Fix byDefault(std::string_view key) {
  return RuleReport::removing("Use the default", key);
}

void checkMachine(RuleReport& report) {
  for (const UnmetRequirement& one :
       unmetRequirements(report.settings, report.context.capabilities, report.context.onGpu)) {
    report.add(Severity::Warning, one.code, {one.key},
               one.code == "needs_gpu" ? one.message : one.message + " " + one.remedy, byDefault(one.key));
  }
}

void checkFlexAttention(RuleReport& report) {
  constexpr auto key = keys::attention::implementation;
  if (report.settings[key].text() != "flex_attention" || report.context.training != true) return;
  const bool drops =
      std::ranges::any_of(report.context.model.attention, [](const AttentionCall& call) { return call.dropout > 0; });
  if (!drops && report.context.onGpu != false) return;
  report.add(Severity::Warning, "no_attention_kernel", {key},
             drops ? "flex_attention takes no dropout, and the model has some, so training fails."
                   : "flex_attention has no backward pass on a CPU, so training fails.",
             RuleReport::setting("Use sdpa", key, "sdpa"));
}

void checkCheckpointing(RuleReport& report) {
  constexpr auto key = keys::training::activation_checkpointing;
  if (!report.settings[key].isTrue() || !GraphCapture::of(report.settings).perLayer()) return;
  report.add(Severity::Error, "checkpointing_with_layer_graphs", {key, keys::cuda_graph::impl},
             "A layer's CUDA graph keeps its activations, so they cannot be recomputed.",
             RuleReport::removing("Do without CUDA graphs", "cuda_graph"));
}

void checkTask(RuleReport& report) {
  if (report.context.training != false) return;
  for (const Field* field : report.settings.changedFields()) {
    if (field->section() != "training") continue;
    report.add(Severity::Warning, "only_in_training", {field->key}, field->key + " has no effect in inference.",
               byDefault(field->key));
  }
}

}  // namespace

void checkBackends(RuleReport& report) {
  if (report.context.exportedModel) return;  // an exported model takes none of these settings
  for (const Backend& backend : backends()) {
    if (backend.checkRules != nullptr) backend.checkRules(report);
  }
  for (const auto check : {checkFlexAttention, checkCheckpointing, checkTask, checkMachine}) check(report);
}

}  // namespace tb
