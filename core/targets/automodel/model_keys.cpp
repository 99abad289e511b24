// Reads a recipe's attention, precision and CUDA graph keys.

#include <fmt/core.h>

#include "core/document/python_literal.h"
#include "core/targets/automodel/recipe.h"

namespace tb::automodel {
namespace {

constexpr const char* kGraphModules = "model.backend.cuda_graph.modules";

void readAttention(const Recipe& recipe, JobReading& reading) {
  const Value implementation = recipe["model.attn_implementation"];
  reading.adopt(keys::attention::implementation, implementation, pathOf("model.attn_implementation"));
  if (!implementation.isNull() && !reading.settings.isChanged(keys::attention::implementation)) {
    reading.standsIn("model.attn_implementation",
                     fmt::format("{} cannot be measured, so the model's own is.", shown(implementation)));
  }
  const Value method = recipe["sdpa_method"];
  if (method.isNull()) return;
  const Words kernels{"flash_attention", "efficient_attention", "cudnn_attention", "math", "overrideable"};
  const auto isKernel = [&](const Value& name) { return contains(kernels, lowered(name.text())); };
  if (!recipe.readsSdpaMethod()) {
    reading.warn("ignored_by_recipe", {"sdpa_method"}, "This kind of recipe never reads sdpa_method.",
                 Fix{"Remove it", {Edit::remove({"sdpa_method"})}});
    return;
  }
  reading.adopt(keys::attention::backends, method, {"sdpa_method"});
  if (method.isList() && std::ranges::all_of(method.items(), isKernel)) return;
  Words meant = reading.settings.get(keys::attention::backends);
  for (std::string& name : meant) name += name == "math" ? "" : "_attention";
  reading.error("unknown_sdpa_method", {"sdpa_method"},
                "sdpa_method must be a list of flash_attention, efficient_attention, cudnn_attention or math.",
                meant.empty() ? std::nullopt
                              : std::optional(Fix{"Use " + shown(meant), {Edit::set({"sdpa_method"}, meant)}, true}));
}

void readPrecision(const Recipe& recipe, JobReading& reading) {
  Settings& settings = reading.settings;
  reading.adopt(keys::precision::weights, recipe["model.torch_dtype"], pathOf("model.torch_dtype"));
  const Path autocast = pathOf("distributed.autocast_dtype");
  if (recipe.readsAutocast()) {
    reading.adopt(keys::precision::autocast, recipe["distributed.autocast_dtype"], autocast);
  } else if (!recipe["distributed.autocast_dtype"].isNull()) {
    reading.warn("ignored_by_recipe", autocast,
                 "Only the retrieval, classification and diffusion recipes read autocast_dtype.",
                 Fix{"Remove it", {Edit::remove(autocast)}});
  }
  if (recipe.strategy() != "fsdp2" || recipe.isSpeculative()) return;
  // FSDP2 computes in its policy's dtype, whatever the weights' dtype. Autocast is the closest setting.
  reading.computesAsLoaded = false;
  const bool ownPolicy = recipe.has("distributed.mp_policy");
  const Value computed = ownPolicy ? recipe["distributed.mp_policy.param_dtype"] : Value("bfloat16");
  if (!settings.isChanged(keys::precision::autocast) &&
      (ownPolicy || !recipe.isFragment() || settings.isChanged(keys::precision::weights))) {
    reading.adopt(keys::precision::autocast, computed);
    if (settings[keys::precision::autocast] == settings[keys::precision::weights])
      reading.adopt(keys::precision::autocast, {});
  }
}

/// The first error that Automodel raises for these CUDA graph modules, as a code and a message; empty if none.
std::optional<std::pair<const char*, std::string>> refusalOf(const Words& modules, const Recipe& recipe) {
  const auto has = [&](const char* module) { return contains(modules, module); };
  const auto differs = [&](const char* key, const char* needed) {
    return recipe[std::string("model.backend.") + key].text() != needed;
  };
  for (const std::string& module : modules) {
    if (!contains(Words{"attn", "te_dpa", "moe_router", "moe_preprocess"}, module)) {
      return {{"unknown_module",
               fmt::format("{} is not one of attn, te_dpa, moe_router and moe_preprocess.", shown(module))}};
    }
    if (std::ranges::count(modules, module) > 1) return {{"repeated_module", module + " is listed twice."}};
  }
  if (has("attn") && has("te_dpa")) return {{"attn_with_te_dpa", "attn includes te_dpa, so keep one of the two."}};
  if (has("moe_preprocess") && !has("moe_router"))
    return {{"preprocess_without_router", "moe_preprocess can be captured only with moe_router."}};
  const bool attention = has("attn") || has("te_dpa");
  // Left out, backend.attn is te wherever Transformer Engine is installed, and backend.linear too.
  if (attention && recipe.has("model.backend.attn") && differs("attn", "te"))
    return {{"graph_needs_backend", "Graphs of attention need model.backend.attn: te."}};
  if (attention && isTruthy(recipe["model.backend.te_fp8.recipe.fp8_dpa"]))
    return {{"graph_needs_backend", "Graphs of attention cannot go with FP8 attention."}};
  if (has("attn") &&
      (differs("linear", "torch") || differs("rms_norm", "torch") || isTruthy(recipe["model.backend.rope_fusion"]))) {
    return {{"graph_needs_backend",
             "A graph of attn needs linear: torch, rms_norm: torch and rope_fusion: false under model.backend."}};
  }
  if (has("moe_router") && isTruthy(recipe["model.backend.fake_balanced_gate"]))
    return {{"graph_needs_backend", "A graph of moe_router cannot go with fake_balanced_gate."}};
  if (has("moe_preprocess") && differs("dispatcher", "hybridep"))
    return {{"graph_needs_backend", "A graph of moe_preprocess needs model.backend.dispatcher: hybridep."}};
  if (recipe["distributed.pp_size"].number() > 1)
    return {{"graph_with_pipelining", "Automodel's CUDA graphs cannot go with pipelining."}};
  if (isTruthy(recipe["distributed.activation_checkpointing"]) && (has("attn") || has("moe_router"))) {
    return {
        {"graph_with_checkpointing", "Graphs of attn or of the MoE modules cannot go with activation checkpointing."}};
  }
  return {};
}

void readGraphs(const Recipe& recipe, JobReading& reading) {
  const Value listed = recipe[kGraphModules];
  const Path path = pathOf(kGraphModules);
  if (!recipe.has(kGraphModules) || listed == Value::list()) return;
  if (!listed.isList()) {
    const Value meant = listed.isText() ? Value(split(listed.text(), ',')) : Value::list();
    reading.error("wrong_type", path, "cuda_graph.modules must be a list.",
                  Fix{"Use " + shown(meant), {Edit::set(path, meant)}});
    return;
  }
  Words modules = listed.texts();
  if (const auto refusal = refusalOf(modules, recipe)) {
    reading.error(refusal->first, path, refusal->second,
                  Fix{"Do without CUDA graphs", {Edit::set(path, Value::list())}});
    return;
  }
  std::ranges::replace(modules, std::string("te_dpa"), std::string("attn"));  // the closest module that we have
  reading.adopt(keys::cuda_graph::impl, "transformer_engine", path);
  reading.adopt(keys::cuda_graph::modules, modules);
}

void checkCompiledAttention(const Recipe& recipe, JobReading& reading) {
  if (!isTruthy(recipe["model.backend.compile_attn"])) return;
  const Path path = pathOf("model.backend.compile_attn");
  Fix fix{"Use the backends that it needs", {}};
  for (const auto& [key, needed] :
       {std::pair("attn", "sdpa"), std::pair("linear", "torch"), std::pair("rms_norm", "torch")}) {
    if (recipe[std::string("model.backend.") + key].text() != needed)
      fix.edits.push_back(Edit::set({"model", "backend", key}, needed));
  }
  if (!fix.edits.empty()) {
    reading.warn("compile_attn_needs_backend", path,
                 "compile_attn needs attn: sdpa, linear: torch and rms_norm: torch beside it.", fix);
  }
}

}  // namespace

void readModel(const Recipe& recipe, JobReading& reading) {
  readAttention(recipe, reading);
  readPrecision(recipe, reading);
  readGraphs(recipe, reading);
  checkCompiledAttention(recipe, reading);
}

}  // namespace tb::automodel
