// Rules for what executes a step: the runtime, captured graphs, and the device mesh.

#include <fmt/core.h>

#include "core/settings/rules/rule_groups.h"
#include "core/settings/sections/graph_capture.h"
#include "core/settings/sections/mesh.h"

namespace tb {
namespace {

void checkRuntime(RuleReport& report) {
  const Settings& settings = report.settings;
  const std::string& runtime = settings.get(keys::runtime);
  if (runtime == "python") return;
  const Fix usePython = RuleReport::removing("Use the python runtime", "runtime");
  if (report.context.training == true) {
    report.add(Severity::Error, "runtime_in_training", {"runtime"},
               fmt::format("The {} runtime is for inference, and the task is training.", runtime), usePython);
  }
  if (settings.compiles()) {
    report.add(Severity::Error, "runtime_with_compile", {"runtime", keys::compile::enabled},
               fmt::format("torch.compile exists only in Python, so it cannot go with the {} runtime.", runtime),
               RuleReport::removing("Turn compiling off", "compile"));
  }
  for (const auto& flag : settings[keys::torch_config].entries()) {
    if (!flag.first.starts_with("torch.backends.")) continue;
    report.add(Severity::Error, "runtime_with_backend_flag", {"torch_config", "runtime"},
               fmt::format("{} holds for a Python process, so a file for the {} runtime cannot carry it.", flag.first,
                           runtime),
               Fix{"Remove it", {Edit::remove({"torch_config", flag.first})}});
  }
  if (runtime != "onnxruntime" && GraphCapture::of(settings).perLayer()) {
    report.add(Severity::Error, "runtime_with_layer_graphs", {keys::cuda_graph::impl, "runtime"},
               fmt::format("The {} runtime has no layers to capture, only the whole step.", runtime),
               RuleReport::setting("Use full_iteration", "cuda_graph", Value::map({{"impl", "full_iteration"}})));
  }
}

void checkExportedModel(RuleReport& report) {
  const Settings& settings = report.settings;
  for (const Field* field : settings.changedFields()) {
    const std::string& key = field->key;
    const bool applies = key == keys::precision::tf32 || key == keys::cuda_graph::warmup_steps ||
                         (key == keys::cuda_graph::impl && !GraphCapture::of(settings).perLayer());
    if (applies) continue;
    report.add(Severity::Error, "not_for_exported_model", {key},
               fmt::format("A .pt or .pt2 model is already exported, so this value of {} cannot apply. It takes only "
                           "cuda_graph.impl: full_iteration and precision.tf32.",
                           key),
               RuleReport::removing("Use the default", key));
  }
}

/// Maps the name of a Megatron field to its path in our cuda_graph section.
Path inOurSection(const Path& field) {
  constexpr std::string_view kPrefix = "cuda_graph_";
  const std::string& name = field.front();
  return {"cuda_graph", name.starts_with(kPrefix) ? name.substr(kPrefix.size()) : "inference_scope"};
}

void checkGraphs(RuleReport& report) {
  const Settings& settings = report.settings;
  const GraphCapture capture = GraphCapture::of(settings);
  // Of Megatron's other fields a study knows at most whether the model is dense.
  const CapturedJob job{.expertsKnown = report.context.model.experts == 0};
  auto refusal = checkInferenceScope(capture);
  if (!refusal) refusal = checkCapture(capture, job);
  if (refusal) {
    refusal->path = inOurSection(refusal->path);
    refusal->related = {{"cuda_graph", "impl"}};
    for (Edit& edit : refusal->fix->edits) edit.path = inOurSection(edit.path);
    report.found.push_back(std::move(*refusal));
  }
  if (capture.impl == "none") {
    for (const Field* field : settings.changedFields()) {
      if (refusal || !field->key.starts_with("cuda_graph.")) continue;
      report.add(Severity::Warning, "cuda_graph_disabled", {field->key, keys::cuda_graph::impl},
                 fmt::format("{} has no effect while cuda_graph.impl is none.", field->key),
                 RuleReport::removing("Use the default", field->key));
    }
    return;
  }
  if (compilesCudaGraphs(settings, report.context.capabilities)) {
    auto [key, fix] = withoutCompiledGraphs(settings);
    fix.title = "Leave the graphs to cuda_graph";
    report.add(Severity::Error, "two_graph_captures", {keys::cuda_graph::impl, key},
               fmt::format("{} already replays CUDA graphs, and one graph cannot be captured inside another.", key),
               fix);
  } else if (settings.compiles() && settings[keys::compile::dynamic].isTrue()) {
    report.add(Severity::Warning, "cuda_graphs_with_dynamic_shapes", {keys::compile::dynamic, keys::cuda_graph::impl},
               "A CUDA graph holds for one shape only, so dynamic shapes gain nothing.",
               RuleReport::setting("Use static shapes", keys::compile::dynamic, false));
  }
  if (report.context.onGpu == false) {
    report.add(Severity::Warning, "needs_gpu", {keys::cuda_graph::impl},
               "This asks for CUDA graphs, which a CPU does not have.",
               RuleReport::removing("Do without CUDA graphs", "cuda_graph"));
  }
}

void checkMesh(RuleReport& report) {
  const Settings& settings = report.settings;
  if (!settings.isChanged(keys::sharding::axis_dims) && !settings.isChanged(keys::sharding::axis_names)) return;
  const MeshRequest request{settings[keys::sharding::axis_dims], settings[keys::sharding::axis_names],
                            settings[keys::sharding::dcn_axis_dims], report.context.devices, report.context.hosts};
  for (Diagnostic& diagnostic : resolveMesh(request).diagnostics) {
    diagnostic.path.insert(diagnostic.path.begin(), "sharding");
    if (!diagnostic.fix) diagnostic.fix = Fix{"Use the default", {Edit::remove({diagnostic.path.back()})}};
    for (Edit& edit : diagnostic.fix->edits) edit.path.insert(edit.path.begin(), "sharding");
    report.found.push_back(std::move(diagnostic));
  }
}

}  // namespace

void checkExecution(RuleReport& report) {
  report.context.exportedModel ? checkExportedModel(report) : checkRuntime(report);
  checkGraphs(report);
  checkMesh(report);
}

}  // namespace tb
