#include "core/targets/automodel/automodel_target.h"

#include <fmt/core.h>

#include "core/document/scripts/shell_words.h"
#include "core/targets/automodel/recipe.h"
#include "core/targets/misspelt_keys.h"
#include "core/targets/parallel_sizes.h"

namespace tb {
namespace automodel {
namespace {

constexpr std::size_t kMaxUnset = 100;

bool recognises(const Value& root, Dialect dialect) {
  if (hasAnyKey(root, {"recipe", "recipe_args", "step_scheduler", "distributed", "dist_env", "sdpa_method"}))
    return true;
  return hasAnyKey(root["model"],
                   {"_target_", "pretrained_model_name_or_path", "attn_implementation", "torch_dtype", "backend"}) ||
         hasAnyKey(root["compile"], {"dynamo_cache_size_limit"}) || (isCommandLine(dialect) && root["compile"].isMap());
}

void checkVariables(const Value& value, bool inScript, Path& path, JobReading& reading) {
  Words unset;
  if (contains(value.text(), "$") && reading.diagnostics.size() + reading.unmodelled.size() < kMaxUnset)
    retype(value, unset);
  const Words shapeTheStep{"compile", "model", "distributed", "peft", "step_scheduler", "sdpa_method", "fp8"};
  if (!unset.empty() && contains(shapeTheStep, path.front()) && !path.back().ends_with("name_or_path"))
    reading.standsIn(join(path, "."), "Its value is unknown: it comes from a variable that is not set here.");
  if (!unset.empty() && !inScript) {  // in a script they are the shell's
    const std::string message = fmt::format(
        "The variable {0} is not set here, and Automodel cannot load the recipe without it. "
        "Set it, or give a default: ${{{0},value}}.",
        elided(unset.front(), 60));
    path.front() == "compile" ? reading.error("unset_variable", path, message)
                              : reading.warn("unset_variable", path, message);
  }
  for (const Value& item : value.items()) checkVariables(item, inScript, path, reading);
  for (const auto& [key, item] : value.entries()) {
    path.push_back(key);
    checkVariables(item, inScript, path, reading);
    path.pop_back();
  }
}

void suggest(const Recipe& recipe, JobReading& reading) {
  reading.suggest("eager", {{"compile", {}}});
  reading.suggest("no-checkpointing", {{keys::training::activation_checkpointing, false}});
  // Include the values that Automodel forces, so that the recipe's own settings are not suggested again.
  const Value::Map compiled{{"compile", {}},
                            {keys::compile::enabled, true},
                            {keys::compile::recompile_limit, 256},
                            {keys::compile::capture_scalar_outputs, true}};
  const auto with = [&](Value::Map changes) {
    changes.insert(changes.begin(), compiled.begin(), compiled.end());
    return changes;
  };
  if (recipe.compiling() == Recipe::Compiling::PerLayer)
    reading.suggest("compiled-layers", with({{keys::compile::scope, "layer"}}));
  if (recipe.compiling() != Recipe::Compiling::WholeModel) return;
  reading.suggest("compiled", with({{keys::compile::dynamic, false}}));
  reading.suggest("autotuned",
                  with({{keys::compile::dynamic, false}, {keys::compile::mode, "max-autotune-no-cudagraphs"}}));
}

JobReading read(const JobView& job) {
  const Recipe recipe(job);
  JobReading reading;
  reading.kind = isCommandLine(job.dialect) ? "overrides" : "recipe";
  reading.takesOverrides = true;
  Path path;
  checkVariables(job.root, isCommandLine(job.dialect), path, reading);
  warnAboutMisspeltKeys(
      job.root,
      {"compile", "distributed", "distributed.strategy", "distributed.enable_compile", "distributed.pp_size",
       "sdpa_method", "model", "model.attn_implementation", "model.torch_dtype"},
      reading);
  readCompile(recipe, job, reading);
  readModel(recipe, reading);
  readWorkload(recipe, job, reading);
  suggest(recipe, reading);
  for (Diagnostic& found : reading.diagnostics) {
    if (!found.fix || !isCommandLine(job.dialect)) continue;
    // Every dot of an override nests, so an option's own key cannot be edited.
    if (std::ranges::any_of(found.fix->edits,
                            [](const Edit& edit) { return edit.path.size() > 2 && edit.path[1] == "options"; })) {
      found.fix.reset();
      continue;
    }
    for (Edit& edit : found.fix->edits) {
      if (edit.action == Edit::Action::Set) edit.value = spellFor(edit.value, job.dialect);
    }
  }
  return reading;
}

std::string usage(std::string_view fileName, std::string_view /*layout*/, bool /*training*/) {
  return fmt::format(
      "# Merge these sections into your recipe, or choose Update to have that done in place.\nautomodel {} "
      "--nproc-per-node 8\n",
      quoteForShell(fileName));
}

}  // namespace
}  // namespace automodel

Target automodelTarget() {
  using namespace automodel;
  return {.name = "automodel",
          .label = "NeMo Automodel",
          .layouts = {{"recipe", "Recipe", {FileFormat::Yaml, FileFormat::Json, FileFormat::Flags}}},
          .releases = {"0.5", "0.6"},
          .recognises = recognises,
          .read = read,
          .planners = {planCompile, planParallelSizes, planPrecision, planAttention, planCheckpointing, planGraphs},
          .limits = "This recipe has no key for it.",
          .usage = usage,
          .baselineName = "recipe",
          .launchers = {"automodel"},
          .sharding = ShardingSupport{.label = "Automodel", .position = 3, .planSizes = planParallelSizes}};
}

}  // namespace tb
