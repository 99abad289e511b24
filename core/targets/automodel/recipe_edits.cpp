// The edits that bring settings into a recipe.

#include <fmt/core.h>

#include "core/document/python_literal.h"
#include "core/settings/graph_capture.h"
#include "core/targets/automodel/recipe.h"
#include "core/targets/parallel_sizes.h"

namespace tb::automodel {
namespace {

using Compiling = Recipe::Compiling;

constexpr int kLeastLimit = 256;

/// Leaves a key as it is written if Automodel already makes this value of it, and out if that is its default.
void put(Plan& plan, const std::string& key, const Value& value, const std::optional<Value>& assumed = {}) {
  const Recipe recipe(plan.job);
  const bool fromVariable =
      contains(valueAt(plan.job.root, key).text(), "$");  // which may be another where the job runs
  if (recipe.has(key) ? recipe[key] == value && !fromVariable : value == assumed) return;
  const Value spelled = spellFor(value, plan.job.dialect);
  spelled.entries().empty() ? plan.set(pathOf(key), spelled) : plan.setMapping(pathOf(key), spelled);
}

void turnOff(Plan& plan, const std::string& key) {
  if (isTruthy(Recipe(plan.job)[key])) put(plan, key, false);
}

void planDynamo(Plan& plan, bool hasLimitKey) {
  const Settings& settings = plan.settings;
  const std::int64_t limit = settings["compile.recompile_limit"].integer().value_or(0);
  if (hasLimitKey && (limit > kLeastLimit || plan.before.settings["compile.recompile_limit"].integer() > kLeastLimit)) {
    put(plan, "compile.dynamo_cache_size_limit", std::max<std::int64_t>(limit, kLeastLimit));
  }
  if (limit < kLeastLimit) {
    plan.translated("compile.recompile_limit", "Automodel raises it to 256.");
  } else if (limit == kLeastLimit || hasLimitKey) {
    plan.written("compile.recompile_limit",
                 limit == kLeastLimit ? "Automodel's default" : "compile.dynamo_cache_size_limit");
  }
  if (settings.isChanged("compile.capture_scalar_outputs")) {
    plan.written("compile.capture_scalar_outputs", "Automodel's default");
  } else if (!plan.states("compile.capture_scalar_outputs")) {
    plan.translated("compile.capture_scalar_outputs", "Automodel always turns it on, as its fix for flash attention.");
  }
}

void planSection(Plan& plan) {
  const Settings& settings = plan.settings;
  const Recipe recipe(plan.job);
  const bool hasOptions = settings.isChanged("compile.options");
  put(plan, "compile.enabled", true);
  if (settings.isChanged("compile.backend") || !recipe["compile.backend"].isNull())
    put(plan, "compile.backend", settings["compile.backend"]);
  if (settings.isChanged("compile.mode") || !recipe["compile.mode"].isNull())
    put(plan, "compile.mode", settings["compile.mode"]);
  put(plan, "compile.fullgraph", settings["compile.fullgraph"], Value(false));
  put(plan, "compile.dynamic", settings["compile.dynamic"], Value(false));
  if (hasOptions || isTruthy(recipe["compile.options"])) put(plan, "compile.options", settings["compile.options"]);
  for (const char* key :
       {"compile.enabled", "compile.backend", "compile.mode", "compile.fullgraph", "compile.options", "compile.scope"})
    plan.written(key, key);
  if (settings["compile.dynamic"].isNull()) {
    plan.outcomes.push_back(
        {"compile.dynamic", {}, Outcome::Fate::Written, "Spelled out, since Automodel's default is false."});
  }
  plan.written("compile.dynamic", "compile.dynamic");
  planDynamo(plan, true);
}

void planLayers(Plan& plan) {
  const Recipe recipe(plan.job);
  put(plan, recipe.layerSwitch(), true);
  turnOff(plan, "compile.enabled");
  plan.translated("compile.enabled",
                  fmt::format("As {}, since fsdp2 ignores the compile section.", recipe.layerSwitch()));
  plan.written("compile.scope", recipe.layerSwitch());
  planDynamo(plan, false);
  for (const char* name : {"backend", "mode", "fullgraph", "dynamic", "options"}) {
    plan.unsupported(std::string("compile.") + name, "Under fsdp2, each layer is compiled with torch's defaults.");
  }
  if (plan.settings["compile.recompile_limit"].integer() > kLeastLimit)
    plan.unsupported("compile.recompile_limit", "Under fsdp2 it is always 256.");
}

}  // namespace

void planCompile(Plan& plan) {
  const Recipe recipe(plan.job);
  const bool perLayer = plan.settings.isChanged("compile.scope");
  if (!plan.settings.compiles()) {
    turnOff(plan, "compile.enabled");
    turnOff(plan, recipe.layerSwitch());
    if (plan.isNew()) {
      put(plan, "compile.enabled", false);
    }
    plan.written("compile.enabled",
                 plan.before.settings.isChanged("compile.scope") ? recipe.layerSwitch() : "compile.enabled");
  } else if (plan.isNew()) {
    put(plan, "distributed.strategy", perLayer ? "fsdp2" : "ddp");
    if (!perLayer)
      plan.translated("compile.scope",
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

void planParallelSizes(Plan& plan) {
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
  if (strategy == "ddp") return ParallelSizes::note(plan, "As distributed.strategy: ddp, which copies the model.");
  // Automodel's expert ranks are some of its data-parallel ones, and a null dp_size takes all that remain.
  const bool counted =
      plan.job.context.outlook.devices && sizes->dp && sizes->fsdp && !(recipe["distributed.pp_size"].number() > 1);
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
      plan, std::string("As the sizes under distributed: dp_size is dp × fsdp × ep, and cp_size is sp.") +
                (onlyCopies && sizes->dp != 1 ? " fsdp2 cannot only copy, and splits the weights over dp." : ""));
}

void planPrecision(Plan& plan) {
  const Settings& settings = plan.settings;
  const Recipe recipe(plan.job);
  if (recipe.isSpeculative()) return;
  if (plan.states("precision.weights")) {
    const Value& weights = settings["precision.weights"];
    if (weights != plan.before.settings["precision.weights"])
      put(plan, "model.torch_dtype", weights.isNull() ? "auto" : weights);
    plan.written("precision.weights", "model.torch_dtype");
  }
  if (!plan.states("precision.autocast")) return;
  const Value& autocast = settings["precision.autocast"];
  if (recipe.readsAutocast() && recipe.strategy() != "megatron_fsdp") {
    if (autocast != plan.before.settings["precision.autocast"])
      put(plan, "distributed.autocast_dtype", autocast, Value());
    if (plan.isNew() && !autocast.isNull()) {
      plan.translated("precision.autocast",
                      "As distributed.autocast_dtype, which only the retrieval and classification recipes read.");
    }
    plan.written("precision.autocast", "distributed.autocast_dtype");
  } else if (recipe.strategy() == "fsdp2" && recipe.has("distributed.mp_policy") && !autocast.isNull()) {
    if (autocast != plan.before.settings["precision.autocast"])
      put(plan, "distributed.mp_policy.param_dtype", autocast);
    plan.translated(
        "precision.autocast",
        "This recipe has no autocast, so it is distributed.mp_policy.param_dtype, in which FSDP2 computes.");
  } else if (recipe.strategy() == "fsdp2" && autocast.text() == "bfloat16") {
    plan.translated("precision.autocast",
                    "This recipe has no autocast, but FSDP2's default policy already computes in bfloat16.");
  } else {
    plan.unsupported(
        "precision.autocast",
        "This kind of recipe never reads distributed.autocast_dtype. Measure and export precision.weights instead.");
  }
}

void planAttention(Plan& plan) {
  const Settings& settings = plan.settings;
  const Recipe recipe(plan.job);
  const Words kernels = settings["attention.backends"].texts();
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
    plan.unsupported("attention.backends", "This kind of recipe never reads sdpa_method.");
  } else if (!std::ranges::is_sorted(kernels, {}, rank)) {
    plan.unsupported("attention.backends",
                     "sdpa_method allows kernels but gives them no priority, so torch would try flash, efficient, math "
                     "and cudnn in that order.");
  } else if (plan.states("attention.backends")) {
    Words names = kernels;
    for (std::string& name : names) name += name == "math" ? "" : "_attention";
    kernels.empty() ? plan.remove({"sdpa_method"}) : put(plan, "sdpa_method", names);
    plan.written("attention.backends", "sdpa_method");
    needsSdpa = !kernels.empty();
  }
  if (needsSdpa && !settings.isChanged("attention.implementation")) {
    put(plan, "model.attn_implementation", "sdpa");
    plan.translated("attention.implementation",
                    "Set to sdpa, since those kernels are its, and Automodel prefers flash_attention_2.");
  } else if (plan.states("attention.implementation")) {
    const Value& implementation = settings["attention.implementation"];
    implementation.isNull() ? plan.remove(pathOf("model.attn_implementation"))
                            : put(plan, "model.attn_implementation", implementation);
    plan.written("attention.implementation", "model.attn_implementation");
  }
}

void planGraphs(Plan& plan) {
  constexpr const char* kModules = "model.backend.cuda_graph.modules";
  if (!plan.states("cuda_graph.impl")) return;
  const GraphCapture capture = GraphCapture::of(plan.settings).withModulesInForce();
  if (capture.impl == "none") {
    put(plan, kModules, Value::list(), Value::list());
    plan.written("cuda_graph.impl", fmt::format("an empty {}", kModules));
  } else if (!capture.perLayer() || capture.modules.empty()) {
    plan.unsupportedSection("cuda_graph",
                            "Automodel captures only parts of layers: attn, moe_router and moe_preprocess.");
  } else {
    if (capture.modules != plan.before.settings["cuda_graph.modules"].texts()) put(plan, kModules, capture.modules);
    plan.translated("cuda_graph.impl",
                    "Automodel has one way to capture parts of layers, which a list of modules turns on.");
    plan.translated("cuda_graph.modules", fmt::format("As {}. It applies to Automodel's own models.", kModules));
  }
}

}  // namespace tb::automodel
