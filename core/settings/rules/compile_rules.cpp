#include <fmt/core.h>

#include "core/backends/backend.h"
#include "core/base/error.h"
#include "core/base/files.h"
#include "core/settings/rules/rule_groups.h"
#include "core/settings/sections/compile_arguments.h"

namespace tb {
namespace {

void checkInductor(RuleReport& report) {
  const Capabilities& capabilities = report.context.capabilities;
  if (auto unknown = checkModeName(report.settings[keys::compile::mode], {"compile", "mode"}, capabilities.modes)) {
    report.found.push_back(std::move(*unknown));
  }
  for (Diagnostic& found :
       checkOptions(report.settings[keys::compile::options], {"compile", "options"}, capabilities)) {
    report.found.push_back(std::move(found));
  }
}

void checkModeWithOptions(RuleReport& report) {
  const Settings& settings = report.settings;
  if (!settings.isChanged(keys::compile::mode) || !settings.isChanged(keys::compile::options)) return;
  report.found.push_back(modeWithOptions(settings[keys::compile::mode], settings[keys::compile::options], {"compile"},
                                         report.context.capabilities));
}

/// Whether the model's file seems to register this backend. It is a text search, since validation runs no code.
bool mayRegister(const std::string& modelFile, const std::string& backend) {
  constexpr std::size_t kMaxBytes = 16 << 20;
  try {
    const std::string code = modelFile.empty() ? "" : readFile(modelFile, kMaxBytes);
    return contains(code, "register_backend") && contains(code, backend);
  } catch (const tb::Error&) {
    return false;
  }
}

void checkBackend(RuleReport& report) {
  const Capabilities& capabilities = report.context.capabilities;
  const std::string& backend = report.settings.get(keys::compile::backend);
  if (backend == "inductor") {
    checkInductor(report);
    return;
  }
  auto unknown = checkBackendName(backend, {"compile", "backend"}, capabilities);
  if (unknown && !isPackagedCompiler(backend) && !mayRegister(report.context.modelFile, backend)) {
    report.found.push_back(std::move(*unknown));
    return;
  }
  const Words ignored = ignoresInductorSettings(backend)        ? Words{keys::compile::mode, keys::compile::options}
                        : compilesWithTensorRt(report.settings) ? Words{keys::compile::mode}
                                                                : Words();
  for (const std::string& key : ignored) {
    if (!report.settings.isChangedAt(key)) continue;
    report.add(Severity::Warning, "ignored_by_backend", {key, keys::compile::backend},
               fmt::format("The {} backend ignores {}.", backend, key),
               RuleReport::removing("Use inductor", keys::compile::backend));
  }
}

void checkCudaGraphs(RuleReport& report) {
  const Settings& settings = report.settings;
  if (!compilesCudaGraphs(settings, report.context.capabilities)) return;
  auto [key, fix] = withoutCompiledGraphs(settings);
  if (report.context.onGpu == false) {
    report.add(Severity::Warning, "needs_gpu", {key}, "This asks for CUDA graphs, which a CPU does not have.",
               std::move(fix));
  }
  if (settings[keys::compile::dynamic].isTrue()) {
    report.add(Severity::Warning, "cuda_graphs_with_dynamic_shapes", {keys::compile::dynamic, key},
               "Each new input shape records another CUDA graph.",
               RuleReport::setting("Use static shapes", keys::compile::dynamic, false));
  }
}

}  // namespace

void checkCompile(RuleReport& report) {
  checkBackend(report);
  checkModeWithOptions(report);
  checkCudaGraphs(report);
  const bool scriptMayCompile =
      report.context.isCommand == true && !report.settings.isSpelledOutAt(keys::compile::enabled);
  if (report.settings.compiles() || scriptMayCompile) return;
  for (const Field* field : report.settings.changedFields()) {
    if (field->section() != "compile") continue;
    report.add(Severity::Warning, "compile_disabled", {field->key, keys::compile::enabled},
               fmt::format("{} has no effect while compiling is off.", field->key),
               RuleReport::setting("Turn compiling on", keys::compile::enabled, true));
    break;
  }
}

std::pair<std::string, Fix> withoutCompiledGraphs(const Settings& settings) {
  const std::string key = settings.get(keys::compile::backend) == "cudagraphs" ? std::string(keys::compile::backend)
                          : settings.isChanged(keys::compile::mode)            ? std::string(keys::compile::mode)
                                                                               : std::string(keys::compile::options);
  Fix fix = RuleReport::removing("Do without CUDA graphs", key);
  if (key == keys::compile::options) fix.edits.front().path.emplace_back("triton.cudagraphs");
  if (settings.valueAt(key) == Value("max-autotune"))
    fix.edits = {Edit::set({"compile", "mode"}, "max-autotune-no-cudagraphs")};
  return {key, fix};
}

bool compilesCudaGraphs(const Settings& settings, const Capabilities& capabilities) {
  if (!settings.compiles()) return false;
  const std::string& backend = settings.get(keys::compile::backend);
  if (backend != "inductor") return backend == "cudagraphs";
  return settings[keys::compile::options]["triton.cudagraphs"].isTrue() ||
         capabilities.modeOptions[settings.get(keys::compile::mode)]["triton.cudagraphs"].isTrue();
}

}  // namespace tb
