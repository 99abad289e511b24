// Writes settings into the arguments that every job built on the Trainer has.

#include <fmt/core.h>

#include "core/document/scalar.h"
#include "core/targets/transformers/trainer.h"

namespace tb::trainer {

void planCompile(const Arguments& arguments, ExportPlan& plan) {
  const Settings& settings = plan.settings;
  arguments.put(plan, "torch_compile", settings.compiles(), plan.isNew() ? Value() : Value(false));
  plan.written(keys::compile::enabled, "torch_compile");
  for (const auto& [key, field] : {std::pair(keys::compile::backend, "torch_compile_backend"),
                                   std::pair(keys::compile::mode, "torch_compile_mode")}) {
    // A mode may come from Accelerate, so the default is spelled out where it replaces another.
    const bool replaces = !arguments[field].isNull() || plan.before.settings.isChangedAt(key);
    const bool spelled = settings.isChangedAt(key) || (settings.compiles() && replaces);
    arguments.put(plan, field, spelled ? settings.valueAt(key) : Value(), {});
    plan.written(key, field);
  }
}

void refuseDynamoVariables(ExportPlan& plan) {
  for (const auto& [key, variable] : {std::pair<std::string_view, const char*>(keys::compile::fullgraph, "FULLGRAPH"),
                                      {keys::compile::dynamic, "DYNAMIC"},
                                      {keys::compile::scope, "REGIONAL_COMPILATION"}}) {
    if (plan.settings.valueAt(key) == plan.before.settings.valueAt(key)) continue;
    plan.unsupported(key, fmt::format("The file has no key for it. Export it into the job's Accelerate file, or set "
                                      "ACCELERATE_DYNAMO_USE_{}.",
                                      variable));
  }
}

void planAutocast(const Arguments& arguments, bool bf16ByDefault, ExportPlan& plan) {
  const std::string& autocast = plan.settings.get(keys::precision::autocast);
  if (plan.states(keys::precision::autocast)) {
    const Value assumed = !bf16ByDefault ? Value(false) : plan.isNew() ? Value() : Value(autocast != "float16");
    arguments.put(plan, "bf16", autocast == "bfloat16", assumed);
    arguments.put(plan, "fp16", autocast == "float16", false);
    plan.written(keys::precision::autocast, autocast.empty()        ? "bf16 and fp16"
                                            : autocast == "float16" ? "fp16"
                                                                    : "bf16");
  }
  planLossScaling(plan, "The Trainer");
}

void planTf32(const Arguments& arguments, ExportPlan& plan) {
  if (!plan.states(keys::precision::tf32)) return;
  arguments.put(plan, "tf32", plan.settings[keys::precision::tf32], {});
  plan.written(keys::precision::tf32, "tf32");
}

void planOptimizer(const Arguments& arguments, const char* key, const char* byDefault, ExportPlan& plan) {
  const auto setting = keys::training::optimizer;
  const std::string& wanted = plan.settings.get(setting);
  const std::string name = arguments[key].isNull() ? byDefault : spelling(arguments[key]);
  if (name != kPlainAdamW && name != kFusedAdamW) {
    plan.unsupported(
        setting, fmt::format("The job trains with {}, of which the Trainer has one implementation.", elided(name, 60)));
  } else if (wanted == "compiled" || (wanted == "for_loop" && wanted != plainImplementation(plan.job.context))) {
    plan.unsupported(setting,
                     "The Trainer's AdamW is fused or torch's default. Pass it one from tunebench.make_optimizer.");
  } else if (plan.states(setting)) {
    arguments.put(plan, key, wanted == "fused" ? kFusedAdamW : kPlainAdamW, plan.isNew() ? Value() : Value(byDefault));
    if (wanted != "fused")
      plan.translated(setting,
                      fmt::format("As {}: {}, which is foreach on a GPU and for_loop on a CPU.", key, kPlainAdamW));
    plan.written(setting, key);
  }
}

void planCheckpointing(const Arguments& arguments, const char* key, bool byDefault, ExportPlan& plan) {
  const auto setting = keys::training::activation_checkpointing;
  if (!plan.states(setting)) return;
  arguments.put(plan, key, plan.settings[setting], byDefault && plan.isNew() ? Value() : Value(byDefault));
  plan.written(setting, key);
}

}  // namespace tb::trainer
