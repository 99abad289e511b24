// The planners that write settings into a recipe.

#include <fmt/core.h>

#include "core/document/python_literal.h"
#include "core/settings/sections/graph_capture.h"
#include "core/targets/automodel/recipe.h"
#include "core/targets/parallel_sizes.h"

namespace tb::automodel {
namespace {

using Compiling = Recipe::Compiling;

/// Sets a key, unless Automodel already reads this value from it, or it is absent and `assumed` is the value.
void put(ExportPlan& plan, const std::string& key, const Value& value, const std::optional<Value>& assumed = {}) {
  const Recipe recipe(plan.job);
  const bool fromVariable = contains(valueAt(plan.job.root, key).text(), "$");  // it may differ where the job runs
  if (recipe.has(key) ? recipe[key] == value && !fromVariable : value == assumed) return;
  const Value spelled = spellFor(value, plan.job.dialect);
  spelled.entries().empty() ? plan.set(pathOf(key), spelled) : plan.setMapping(pathOf(key), spelled);
}

void turnOff(ExportPlan& plan, const std::string& key) {
  if (isTruthy(Recipe(plan.job)[key])) put(plan, key, false);
}

void planDynamo(ExportPlan& plan, bool hasLimitKey) {
  const Settings& settings = plan.settings;
  const std::int64_t limit = settings[keys::compile::recompile_limit].integer().value_or(0);
  if (hasLimitKey && (limit > kMinRecompileLimit ||
                      plan.before.settings[keys::compile::recompile_limit].integer() > kMinRecompileLimit)) {
    put(plan, "compile.dynamo_cache_size_limit", std::max<std::int64_t>(limit, kMinRecompileLimit));
  }
  if (limit < kMinRecompileLimit) {
    plan.translated(keys::compile::recompile_limit, "Automodel raises it to 256.");
  } else if (limit == kMinRecompileLimit || hasLimitKey) {
    plan.written(keys::compile::recompile_limit,
                 limit == kMinRecompileLimit ? "Automodel's default" : "compile.dynamo_cache_size_limit");
  }
  if (settings.isChanged(keys::compile::capture_scalar_outputs)) {
    plan.written(keys::compile::capture_scalar_outputs, "Automodel's default");
  } else if (!plan.states(keys::compile::capture_scalar_outputs)) {
    plan.translated(keys::compile::capture_scalar_outputs,
                    "Automodel always turns it on, as its fix for flash attention.");
  }
}

void planSection(ExportPlan& plan) {
  const Settings& settings = plan.settings;
  const Recipe recipe(plan.job);
  const bool hasOptions = settings.isChanged(keys::compile::options);
  put(plan, "compile.enabled", true);
  if (settings.isChanged(keys::compile::backend) || !recipe["compile.backend"].isNull())
    put(plan, "compile.backend", settings[keys::compile::backend]);
  if (settings.isChanged(keys::compile::mode) || !recipe["compile.mode"].isNull())
    put(plan, "compile.mode", settings[keys::compile::mode]);
  put(plan, "compile.fullgraph", settings[keys::compile::fullgraph], Value(false));
  put(plan, "compile.dynamic", settings[keys::compile::dynamic], Value(false));
  if (hasOptions || isTruthy(recipe["compile.options"])) put(plan, "compile.options", settings[keys::compile::options]);
  for (const std::string& key : Words{keys::compile::enabled, keys::compile::backend, keys::compile::mode,
                                      keys::compile::fullgraph, keys::compile::options, keys::compile::scope})
    plan.written(key, key);
  if (settings[keys::compile::dynamic].isNull()) {
    plan.outcomes.push_back(
        {keys::compile::dynamic, {}, Outcome::Status::Written, "Spelled out, since Automodel's default is false."});
  }
  plan.written(keys::compile::dynamic, "compile.dynamic");
  planDynamo(plan, true);
}

void planLayers(ExportPlan& plan) {
  const Recipe recipe(plan.job);
  put(plan, recipe.layerSwitch(), true);
  turnOff(plan, "compile.enabled");
  plan.translated(keys::compile::enabled,
                  fmt::format("As {}, since fsdp2 ignores the compile section.", recipe.layerSwitch()));
  plan.written(keys::compile::scope, recipe.layerSwitch());
  planDynamo(plan, false);
  for (const char* name : {"backend", "mode", "fullgraph", "dynamic", "options"}) {
    plan.unsupported(std::string("compile.") + name, "Under fsdp2, each layer is compiled with torch's defaults.");
  }
  if (plan.settings[keys::compile::recompile_limit].integer() > kMinRecompileLimit)
    plan.unsupported(keys::compile::recompile_limit, "Under fsdp2 it is always 256.");
}

}  // namespace

void planCompile(ExportPlan& plan) {
  const Recipe recipe(plan.job);
  const bool perLayer = plan.settings.isChanged(keys::compile::scope);
  if (!plan.settings.compiles()) {
    turnOff(plan, "compile.enabled");
    turnOff(plan, recipe.layerSwitch());
    if (plan.isNew()) {
      put(plan, "compile.enabled", false);
    }
    plan.written(keys::compile::enabled,
                 plan.before.settings.isChanged(keys::compile::scope) ? recipe.layerSwitch() : "compile.enabled");
  } else if (plan.isNew()) {
    put(plan, "distributed.strategy", perLayer ? "fsdp2" : "ddp");
    if (!perLayer)
      plan.translated(keys::compile::scope,
                      "With distributed.strategy: ddp, since the default, fsdp2, ignores the compile section.");
    perLayer ? planLayers(plan) : planSection(plan);
  } else if (recipe.compiling() == Compiling::Never) {
    plan.unsupportedSection("compile", "With pipelining (pp_size above 1), Automodel compiles nothing.");
  } else if (perLayer != (recipe.compiling() == Compiling::PerLayer)) {
    plan.unsupportedSection(
        "compile",
        perLayer ? "Only fsdp2 compiles each layer, and this recipe compiles the whole model. Use compile.scope: model."
                 : "Under fsdp2, Automodel ignores the compile section, and can only compile each layer. Measure and "
                   "export compile.scope: layer.");
  } else {
    perLayer ? planLayers(plan) : planSection(plan);
  }
}

void planParallelSizes(ExportPlan& plan) {
  const std::optional<ParallelSizes> sizes = ParallelSizes::of(plan);
  if (!sizes) return;
  const Recipe recipe(plan.job);
  const bool onlyCopies = sizes->fsdp == 1 && sizes->ep == 1;
  const bool plainDdp = onlyCopies && sizes->tp == 1 && sizes->sp == 1;
  const bool choosesStrategy = plan.isNew() && !recipe.has("distributed.strategy");
  const std::string strategy = !choosesStrategy ? recipe.strategy() : plainDdp ? "ddp" : "fsdp2";
  if (recipe.isSpeculative() || (strategy != "fsdp2" && (strategy != "ddp" || !plainDdp))) {
    plan.unsupportedSection("sharding", "This mesh needs a recipe whose distributed.strategy is fsdp2.");
    return;
  }
  if (!onlyCopies && !sizes->dp) {
    plan.unsupportedSection("sharding", "dp_replicate_size must be a number. Give the number of devices.");
    return;
  }
  if (choosesStrategy) put(plan, "distributed.strategy", strategy);
  if (strategy == "ddp") return ParallelSizes::note(plan, "As distributed.strategy: ddp, which replicates the model.");
  // Automodel's expert ranks are some of its data-parallel ones, and a null dp_size takes all that remain.
  const bool counted =
      plan.job.context.assumptions.devices && sizes->dp && sizes->fsdp && !(recipe["distributed.pp_size"].number() > 1);
  const Value::Map written{{"dp_size", counted ? Value(*sizes->dp * *sizes->fsdp * sizes->ep) : Value()},
                           {"dp_replicate_size", onlyCopies ? 1 : *sizes->dp},
                           {"tp_size", sizes->tp},
                           {"cp_size", sizes->sp},
                           {"ep_size", sizes->ep}};
  for (const auto& [key, size] : written) {
    const Value assumed = key == "dp_size" ? Value() : Value(1);
    put(plan, "distributed." + key, size, plan.isNew() && !size.isNull() ? std::nullopt : std::optional(assumed));
  }
  ParallelSizes::note(
      plan,
      std::string("As the sizes under distributed: dp_size is dp × fsdp × ep, and cp_size is sp.") +
          (onlyCopies && sizes->dp != 1 ? " fsdp2 cannot only replicate, so it shards the weights over dp." : ""));
}

void planPrecision(ExportPlan& plan) {
  const Settings& settings = plan.settings;
  const Recipe recipe(plan.job);
  if (recipe.isSpeculative()) return;
  if (plan.states(keys::precision::weights)) {
    const Value& weights = settings[keys::precision::weights];
    if (weights != plan.before.settings[keys::precision::weights])
      put(plan, "model.torch_dtype", weights.isNull() ? "auto" : weights);
    plan.written(keys::precision::weights, "model.torch_dtype");
  }
  if (!plan.states(keys::precision::autocast)) return;
  const Value& autocast = settings[keys::precision::autocast];
  if (recipe.readsAutocast() && recipe.strategy() != "megatron_fsdp") {
    if (autocast != plan.before.settings[keys::precision::autocast])
      put(plan, "distributed.autocast_dtype", autocast, Value());
    if (recipe.isFragment() && !autocast.isNull()) {
      plan.translated(
          keys::precision::autocast,
          "As distributed.autocast_dtype, which only the retrieval, classification and diffusion recipes read.");
    }
    plan.written(keys::precision::autocast, "distributed.autocast_dtype");
  } else if (recipe.strategy() == "fsdp2" && recipe.has("distributed.mp_policy") && !autocast.isNull()) {
    if (autocast != plan.before.settings[keys::precision::autocast])
      put(plan, "distributed.mp_policy.param_dtype", autocast);
    plan.translated(
        keys::precision::autocast,
        "This recipe has no autocast, so it is distributed.mp_policy.param_dtype, in which FSDP2 computes.");
  } else if (recipe.strategy() == "fsdp2" && autocast.text() == "bfloat16") {
    plan.translated(keys::precision::autocast,
                    "This recipe has no autocast, but FSDP2's default policy already computes in bfloat16.");
  } else {
    plan.unsupported(
        keys::precision::autocast,
        "This kind of recipe never reads distributed.autocast_dtype. Measure and export precision.weights instead.");
  }
}

void planAttention(ExportPlan& plan) {
  const Settings& settings = plan.settings;
  const Recipe recipe(plan.job);
  const Words kernels = settings.get(keys::attention::backends);
  if (recipe.isSpeculative() || (recipe.has("model.backend.attn") && !isTruthy(recipe["model.force_hf"]))) {
    plan.unsupportedSection("attention",
                            "This recipe's model is Automodel's own, which chooses its attention by other keys.");
    return;
  }
  const Words torchOrder{"flash", "efficient", "math", "cudnn"};
  const auto rank = [&](const std::string& kernel) {
    return std::ranges::find(torchOrder, kernel) - torchOrder.begin();
  };
  bool needsSdpa = false;
  if (!recipe.readsSdpaMethod()) {
    plan.unsupported(keys::attention::backends, "This kind of recipe never reads sdpa_method.");
  } else if (!std::ranges::is_sorted(kernels, {}, rank)) {
    plan.unsupported(keys::attention::backends,
                     "sdpa_method allows kernels but gives them no priority, so torch would try flash, efficient, math "
                     "and cudnn in that order.");
  } else if (plan.states(keys::attention::backends)) {
    Words names = kernels;
    for (std::string& name : names) name += name == "math" ? "" : "_attention";
    kernels.empty() ? plan.remove({"sdpa_method"}) : put(plan, "sdpa_method", names);
    plan.written(keys::attention::backends, "sdpa_method");
    needsSdpa = !kernels.empty();
  }
  if (needsSdpa && !settings.isChanged(keys::attention::implementation)) {
    put(plan, "model.attn_implementation", "sdpa");
    plan.translated(keys::attention::implementation,
                    "Set to sdpa, since those kernels belong to sdpa, and Automodel prefers flash_attention_2.");
  } else if (plan.states(keys::attention::implementation)) {
    const Value& implementation = settings[keys::attention::implementation];
    implementation.isNull() ? plan.remove(pathOf("model.attn_implementation"))
                            : put(plan, "model.attn_implementation", implementation);
    plan.written(keys::attention::implementation, "model.attn_implementation");
  }
}

void planCheckpointing(ExportPlan& plan) {
  const auto key = keys::training::activation_checkpointing;
  if (Recipe(plan.job).isSpeculative() || !plan.states(key)) return;
  if (plan.settings[key] != plan.before.settings[key])
    put(plan, "distributed.activation_checkpointing", plan.settings[key]);
  plan.written(key, "distributed.activation_checkpointing");
}

void planGraphs(ExportPlan& plan) {
  constexpr const char* kModules = "model.backend.cuda_graph.modules";
  if (!plan.states(keys::cuda_graph::impl)) return;
  const GraphCapture capture = GraphCapture::of(plan.settings).withModulesInForce();
  if (capture.impl == "none") {
    put(plan, kModules, Value::list(), Value::list());
    plan.written(keys::cuda_graph::impl, fmt::format("an empty {}", kModules));
  } else if (!capture.perLayer() || capture.modules.empty()) {
    plan.unsupportedSection("cuda_graph",
                            "Automodel captures only parts of layers: attn, moe_router and moe_preprocess.");
  } else {
    if (capture.modules != plan.before.settings.get(keys::cuda_graph::modules)) put(plan, kModules, capture.modules);
    plan.translated(keys::cuda_graph::impl,
                    "Automodel has one way to capture parts of layers, which a list of modules turns on.");
    plan.translated(keys::cuda_graph::modules, fmt::format("As {}. It applies to Automodel's own models.", kModules));
  }
}

}  // namespace tb::automodel
