#include "core/targets/axolotl/axolotl_target.h"

#include <fmt/core.h>

#include "core/document/scripts/shell_words.h"
#include "core/targets/axolotl/config.h"

namespace tb {
namespace axolotl {
namespace {

using trainer::Arguments;
using trainer::Parser;

bool claims(const Value& root, Dialect dialect) {
  return !isCommandLine(dialect) &&
         (hasAnyKey(root, {"sample_packing", "sequence_len", "torch_compile_options", "torch_compile_regional"}) ||
          (root["base_model"].isText() && hasAnyKey(root, {"datasets", "micro_batch_size", "adapter", "num_epochs"})));
}

bool recognises(const Value& root, Dialect dialect) {
  return !isCommandLine(dialect) && root["base_model"].isText() && !hasAnyKey(root, {"per_device_train_batch_size"});
}

void planCompiling(ExportPlan& plan) {
  const Arguments arguments(plan.job, Parser::Plain);
  const Settings& settings = plan.settings;
  trainer::planCompile(arguments, plan);
  if (settings.compiles() && arguments["torch_compile"].text() == "auto")  // which means true
    std::erase_if(plan.edits, [](const Edit& edit) { return edit.path == Path{"torch_compile"}; });
  const Value& options = settings[keys::compile::options];
  if (options != plan.before.settings[keys::compile::options] || !settings.compiles()) {
    options.entries().empty() ? plan.remove({"torch_compile_options"})
                              : plan.setMapping({"torch_compile_options"}, options);
  } else if (!options.entries().empty()) {  // they may include those of the job's mode, which must then stay
    std::erase_if(plan.edits, [](const Edit& edit) { return edit.path == Path{"torch_compile_mode"}; });
  }
  plan.written(keys::compile::options, "torch_compile_options");
  const bool regional = settings.isChanged(keys::compile::scope);
  arguments.put(plan, "torch_compile_regional", regional, false);
  if (regional) {
    plan.translated(keys::compile::scope, std::string("As torch_compile_regional. ") + accelerate::kRegionalNote);
    if (settings[keys::compile::recompile_limit].integer() < kRegionalRecompileLimit)
      plan.translated(keys::compile::recompile_limit, "Axolotl raises it to 64.");
  }
  plan.written(keys::compile::scope, "torch_compile_regional");
  trainer::refuseDynamoVariables(plan);
}

/// The pairs of autocast and weights' dtype that Axolotl has, with the switch that gives each.
struct DtypePair {
  std::string_view autocast;
  std::string_view weights;
  std::string_view key;
};
constexpr DtypePair kDtypePairs[] = {
    {"bfloat16", "bfloat16", "bf16"}, {"float16", "float16", "fp16"}, {"", "float32", ""}, {"", "float16", "float16"}};

void planDtypes(const Arguments& arguments, ExportPlan& plan) {
  const auto autocast = keys::precision::autocast;
  const auto weights = keys::precision::weights;
  if (!plan.states(autocast) && !plan.states(weights)) return planLossScaling(plan, "The Trainer");
  const Settings& before = plan.before.settings;
  const std::string& wantedAutocast = (plan.states(autocast) ? plan.settings : before).get(autocast);
  const std::string& wantedWeights = (plan.states(weights) ? plan.settings : before).get(weights);
  const auto* pair = std::ranges::find_if(kDtypePairs, [&](const DtypePair& one) {
    return one.autocast == wantedAutocast && one.weights == wantedWeights;
  });
  if (pair == std::end(kDtypePairs)) {
    pair = std::ranges::find_if(kDtypePairs, [&](const DtypePair& one) {
      return (!plan.states(autocast) || one.autocast == wantedAutocast) &&
             (!plan.states(weights) || one.weights == wantedWeights);
    });
  }
  if (pair == std::end(kDtypePairs)) {
    for (const std::string& key : Words{autocast, weights})
      plan.unsupported(key, "Axolotl chooses autocast and the weights' dtype together, and lacks this pair.");
    return;
  }
  const bool hasAlready =
      pair->autocast == before.get(autocast) && pair->weights == before.get(weights) && !plan.isNew();
  for (const std::string_view key : {"bf16", "fp16", "bfloat16", "float16"}) {
    if (!hasAlready || arguments.isUnknown(key))
      arguments.put(plan, key, key == pair->key, key == "bf16" ? Value("auto") : Value(false));
  }
  const std::string where(pair->key.empty() ? "bf16 and fp16" : pair->key);
  for (const auto& [key, wanted, given] :
       {std::tuple<std::string_view, std::string_view, std::string_view>(autocast, wantedAutocast, pair->autocast),
        {weights, wantedWeights, pair->weights}}) {
    if (given != wanted)
      plan.translated(key, fmt::format("It becomes {} too, through {}.", given.empty() ? "the default" : given, where));
    if (plan.states(key)) plan.written(key, where);
  }
  planLossScaling(plan, "The Trainer");
}

void planPrecision(ExportPlan& plan) {
  const Arguments arguments(plan.job, Parser::Plain);
  planDtypes(arguments, plan);
  if (plan.settings[keys::precision::tf32].isNull() && plan.states(keys::precision::tf32)) {
    plan.remove({"tf32"});
    plan.translated(keys::precision::tf32, "Left to Axolotl, which turns it on wherever the GPU has it.");
  } else {
    trainer::planTf32(arguments, plan);
  }
}

void planAttention(ExportPlan& plan) {
  const auto key = keys::attention::implementation;
  if (!plan.states(key)) return;
  const Value& wanted = plan.settings[key];
  if (wanted.isNull() || wanted != plan.before.settings[key]) {
    for (const auto& old : kOldAttention) {
      if (isInUse(plan.job.root[old.first])) plan.remove({old.first});
    }
    Arguments(plan.job, Parser::Plain).put(plan, "attn_implementation", wanted, {});
  }
  plan.written(key, "attn_implementation");
}

void planStep(ExportPlan& plan) {
  const Arguments arguments(plan.job, Parser::Plain);
  trainer::planOptimizer(arguments, "optimizer", trainer::kFusedAdamW, plan);
  const auto key = keys::training::activation_checkpointing;
  if (plan.settings[key] != plan.before.settings[key] || arguments.isUnknown("gradient_checkpointing"))
    trainer::planCheckpointing(arguments, "gradient_checkpointing", false, plan);
  if (plan.states(key)) plan.written(key, "gradient_checkpointing");
}

/// Regional compiling excludes checkpointing, so whichever is turned off must go first.
void planStepIfNotCheckpointed(ExportPlan& plan) {
  if (!plan.settings.get(keys::training::activation_checkpointing)) planStep(plan);
}

}  // namespace
}  // namespace axolotl

Target axolotlTarget() {
  using namespace axolotl;
  return {.name = "axolotl",
          .label = "Axolotl",
          .layouts = {{"config", "Training config", {FileFormat::Yaml}}},
          .recognises = recognises,
          .claims = claims,
          .read = axolotl::read,
          .planners = {planStepIfNotCheckpointed, planCompiling, planPrecision, planAttention, planStep},
          .limits = "Axolotl has no key for it.",
          .usage =
              [](std::string_view fileName, std::string_view, bool) {
                return fmt::format(
                    "# Merge these keys into your job, or choose Update to have that done in place.\n"
                    "axolotl train {}\n",
                    quoteForShell(fileName));
              },
          .launchers = {"axolotl train"},
          .takesAccelerateFile = true};
}

}  // namespace tb
