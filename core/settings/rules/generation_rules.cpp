// Rules for what goes together in generate().

#include <fmt/core.h>

#include "core/settings/rules/rule_groups.h"
#include "core/settings/sections/graph_capture.h"

namespace tb {
namespace {

Fix staticCache() {
  return RuleReport::setting("Use a static cache", keys::generation::cache, "static");
}

void checkGrowingCache(RuleReport& report) {
  const Settings& settings = report.settings;
  const std::string& cache = settings.get(keys::generation::cache);
  // The user's own model may have a cache of fixed size.
  if (cache == "static" || (cache.empty() && !report.context.modelFile.empty())) return;
  const bool captures = settings.get(keys::cuda_graph::impl) == "full_iteration";
  if (captures || compilesCudaGraphs(settings, report.context.capabilities)) {
    report.add(Severity::Error, "graph_with_dynamic_cache",
               {captures ? std::string(keys::cuda_graph::impl) : withoutCompiledGraphs(settings).first,
                keys::generation::cache},
               "A CUDA graph holds for one shape, and a dynamic cache grows with each token.", staticCache());
  } else if (settings.compiles() && settings[keys::compile::dynamic] == Value(false)) {
    report.add(Severity::Error, "static_shapes_with_dynamic_cache", {keys::compile::dynamic, keys::generation::cache},
               "A dynamic cache grows with each token, so with static shapes each token would compile.", staticCache());
  }
}

void checkDecodingStep(RuleReport& report) {
  const Settings& settings = report.settings;
  if (settings.isChanged(keys::runtime)) {
    report.add(
        Severity::Error, "runtime_in_generation", {keys::runtime},
        fmt::format("generate() is a loop in Python, which the {} runtime cannot run.", settings.get(keys::runtime)),
        RuleReport::removing("Use the python runtime", keys::runtime));
  }
  if (settings.compiles() && settings.get(keys::compile::scope) == "layer") {
    report.add(Severity::Error, "layers_in_generation", {keys::compile::scope},
               "Each layer has its own place in the cache, so each would be compiled anew.",
               RuleReport::removing("Compile the whole step", keys::compile::scope));
  }
  if (GraphCapture::of(settings).perLayer()) {
    report.add(Severity::Error, "layers_in_generation", {keys::cuda_graph::impl},
               "A layer's CUDA graph cannot follow the cache.",
               RuleReport::setting("Capture the whole step", "cuda_graph", Value::map({{"impl", "full_iteration"}})));
  }
  if (settings.get(keys::generation::cache) == "static" && settings.get(keys::attention::backends) == Words{"flash"} &&
      report.context.onGpu != false) {
    report.add(Severity::Warning, "no_attention_kernel", {keys::attention::backends, keys::generation::cache},
               "A static cache needs a mask, which a GPU's flash kernel does not take.",
               RuleReport::setting("Allow efficient too", keys::attention::backends, Words{"flash", "efficient"}));
  }
}

}  // namespace

void checkGeneration(RuleReport& report) {
  const Settings& settings = report.settings;
  bool isAsked = false;
  for (const Field* field : settings.changedFields()) {
    if (field->section() != "generation") continue;
    isAsked = true;
    if (report.context.generating != false) continue;
    report.add(Severity::Warning, "only_in_generation", {field->key},
               field->key + " has no effect unless the task is generation.",
               RuleReport::removing("Use the default", field->key));
  }
  if (!report.context.generating.value_or(isAsked)) return;
  if (settings.get(keys::generation::compile_prefill) && !settings.compiles()) {
    report.add(Severity::Warning, "prefill_not_compiled", {keys::generation::compile_prefill},
               "generation.compile_prefill has no effect while compiling is off.",
               RuleReport::setting("Turn compiling on", keys::compile::enabled, true));
  }
  checkGrowingCache(report);
  checkDecodingStep(report);
}

}  // namespace tb
