#include <fmt/core.h>

#include "core/base/error.h"
#include "core/base/files.h"
#include "core/settings/backends.h"
#include "core/settings/compile_arguments.h"
#include "core/settings/rule_report.h"

namespace tb {
namespace {

using enum Severity;

void checkInductor(RuleReport& report) {
  const Capabilities& capabilities = report.context.capabilities;
  if (auto unknown = checkModeName(report.settings["compile.mode"], {"compile", "mode"}, capabilities.modes)) {
    report.found.push_back(std::move(*unknown));
  }
  for (Diagnostic& found : checkOptions(report.settings["compile.options"], {"compile", "options"}, capabilities)) {
    report.found.push_back(std::move(found));
  }
}

void checkModeWithOptions(RuleReport& report) {
  const Settings& settings = report.settings;
  if (!settings.isChanged("compile.mode") || !settings.isChanged("compile.options")) return;
  report.found.push_back(
      modeWithOptions(settings["compile.mode"], settings["compile.options"], {"compile"}, report.context.capabilities));
}

/// Going by its text, since validating runs nothing.
bool mayRegister(const std::string& modelFile, const std::string& backend) {
  constexpr std::size_t kMostBytes = 16 << 20;
  try {
    const std::string code = modelFile.empty() ? "" : readFile(modelFile, kMostBytes);
    return contains(code, "register_backend") && contains(code, backend);
  } catch (const tb::Error&) {
    return false;
  }
}

void checkBackend(RuleReport& report) {
  const Capabilities& capabilities = report.context.capabilities;
  const std::string& backend = report.settings["compile.backend"].text();
  if (backend == "inductor") {
    checkInductor(report);
    return;
  }
  auto unknown = checkBackendName(backend, {"compile", "backend"}, capabilities);
  if (unknown && packageOfBackend(backend).empty() && !mayRegister(report.context.modelFile, backend)) {
    report.found.push_back(std::move(*unknown));
    return;
  }
  const Words ignored = ignoresInductorSettings(backend)        ? Words{"compile.mode", "compile.options"}
                        : compilesWithTensorRt(report.settings) ? Words{"compile.mode"}
                                                                : Words();
  for (const std::string& key : ignored) {
    if (!report.settings.isChanged(key)) continue;
    report.add(Warning, "ignored_by_backend", {key, "compile.backend"},
               fmt::format("The {} backend ignores {}.", backend, key),
               RuleReport::removing("Use inductor", "compile.backend"));
  }
}

void checkCudaGraphs(RuleReport& report) {
  const Settings& settings = report.settings;
  if (!compilesCudaGraphs(settings, report.context.capabilities)) return;
  auto [key, fix] = withoutCompiledGraphs(settings);
  if (report.context.onGpu == false) {
    report.add(Warning, "needs_gpu", {key}, "This asks for CUDA graphs, which a CPU does not have.", std::move(fix));
  }
  if (settings["compile.dynamic"].isTrue()) {
    report.add(Warning, "cuda_graphs_with_dynamic_shapes", {"compile.dynamic", key},
               "Each new input shape records another CUDA graph.",
               RuleReport::setting("Use static shapes", "compile.dynamic", false));
  }
}

}  // namespace

void checkCompile(RuleReport& report) {
  checkBackend(report);
  checkModeWithOptions(report);
  checkCudaGraphs(report);
  if (report.settings.compiles()) return;
  for (const Field* field : report.settings.changedFields()) {
    if (field->section() != "compile") continue;
    report.add(Warning, "compile_disabled", {field->key, "compile.enabled"},
               fmt::format("{} has no effect while compiling is off.", field->key),
               RuleReport::setting("Turn compiling on", "compile.enabled", true));
    break;
  }
}

std::pair<std::string, Fix> withoutCompiledGraphs(const Settings& settings) {
  const std::string key = settings["compile.backend"].text() == "cudagraphs" ? "compile.backend"
                          : settings.isChanged("compile.mode")               ? "compile.mode"
                                                                             : "compile.options";
  Fix fix = RuleReport::removing("Do without CUDA graphs", key);
  if (key == "compile.options") fix.edits.front().path.emplace_back("triton.cudagraphs");
  if (settings[key] == Value("max-autotune"))
    fix.edits = {Edit::set({"compile", "mode"}, "max-autotune-no-cudagraphs")};
  return {key, fix};
}

bool compilesCudaGraphs(const Settings& settings, const Capabilities& capabilities) {
  if (!settings.compiles()) return false;
  const std::string& backend = settings["compile.backend"].text();
  if (backend != "inductor") return backend == "cudagraphs";
  return settings["compile.options"]["triton.cudagraphs"].isTrue() ||
         capabilities.modeOptions[settings["compile.mode"].text()]["triton.cudagraphs"].isTrue();
}

}  // namespace tb
