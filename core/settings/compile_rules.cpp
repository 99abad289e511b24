#include <fmt/core.h>

#include "core/document/scalar.h"
#include "core/document/yaml.h"
#include "core/settings/rule_report.h"

namespace tb {
namespace {

using enum Severity;

std::string torchName(const Capabilities& capabilities) {
  return capabilities.probed ? "torch " + capabilities.torchVersion
                             : "torch " + capabilities.torchVersion + " (`tunebench doctor` looks at your own)";
}

bool fitsOption(std::string_view type, const Value& value) {
  if (type == "bool") return value.isFlag();
  if (type == "int") return value.isInteger() || value.isFlag();
  if (type == "float") return value.isFloat();
  return type != "text" || value.isText();
}

/// What the user most likely meant by a value of the wrong type.
Value retyped(std::string_view type, const Value& value) {
  if (type == "text") return spelling(value);
  const Value typed = typeScalar(spelling(value));
  if (type == "bool" && (typed == Value(0) || typed == Value(1))) return typed == Value(1);
  return type == "float" ? Value(typed.number()) : typed;
}

void checkOption(RuleReport& report, const std::string& name, const Value& value) {
  const Capabilities& capabilities = report.context.capabilities;
  const Path path{"compile", "options", name};
  const auto add = [&](const char* code, std::string message, Fix fix) {
    report.add(Error, code, {"compile.options"}, std::move(message), std::move(fix)).path = path;
  };
  Fix fix{"Remove " + elided(name, 40), {Edit::remove(path)}};
  const auto known = capabilities.optionTypes.find(replaced(name, '-', '_'));
  if (known == capabilities.optionTypes.end()) {
    std::string message = fmt::format("{} is not an Inductor option in {}.", elided(name, 60), torchName(capabilities));
    if (value.isMap()) {
      message += " Options are flat, with dotted names.";
      fix.title = "Use dotted names";
      for (const auto& [key, inner] : value.entries()) {
        fix.edits.insert(fix.edits.end() - 1,
                         Edit::set({"compile", "options", fmt::format("{}.{}", name, key)}, inner));
      }
    } else if (const auto guess = closest(name, capabilities.options)) {
      message += fmt::format(" Did you mean {}?", *guess);
      if (report.settings["compile.options"].find(*guess) == nullptr) {
        fix = {"Rename to " + *guess, {Edit::rename(path, *guess)}};
      }
    }
    add("unknown_option", std::move(message), std::move(fix));
  } else if (!fitsOption(known->second, value)) {
    const Value meant = retyped(known->second, value);
    if (fitsOption(known->second, meant)) fix = {"Use " + toYamlLine(meant), {Edit::set(path, meant)}};
    add("option_wrong_type",
        fmt::format("{} takes a value of type {}, not {}.", name, known->second, elided(toYamlLine(value), 60)),
        std::move(fix));
  }
}

void checkInductor(RuleReport& report) {
  const Capabilities& capabilities = report.context.capabilities;
  const std::string& mode = report.settings["compile.mode"].text();
  if (!contains(capabilities.modes, mode)) {
    const std::string guess = closest(mode, capabilities.modes).value_or("default");
    report.add(Error, "unknown_mode", {"compile.mode"},
               fmt::format("{} is not a mode. The modes are {}.", elided(mode, 60), listed(capabilities.modes, "and")),
               RuleReport::setting("Use " + guess, "compile.mode", guess));
  }
  for (const auto& [name, value] : report.settings["compile.options"].entries()) checkOption(report, name, value);
}

void checkModeWithOptions(RuleReport& report) {
  const Settings& settings = report.settings;
  if (!settings.isChanged("compile.mode") || !settings.isChanged("compile.options")) return;
  Fix fix = RuleReport::removing("Expand the mode into options", "compile.mode");
  for (const auto& [name, value] : report.context.capabilities.modeOptions[settings["compile.mode"].text()].entries()) {
    if (settings["compile.options"].find(name) == nullptr)
      fix.edits.push_back(Edit::set({"compile", "options", name}, value));
  }
  report.add(Error, "mode_and_options", {"compile.mode", "compile.options"},
             "torch.compile takes a mode or options, not both.", std::move(fix));
}

void checkBackend(RuleReport& report) {
  const Capabilities& capabilities = report.context.capabilities;
  const std::string& backend = report.settings["compile.backend"].text();
  if (backend == "inductor") {
    checkInductor(report);
    return;
  }
  if (!contains(capabilities.allBackends, backend)) {
    const std::string guess = closest(backend, capabilities.allBackends).value_or("inductor");
    report.add(Error, "unknown_backend", {"compile.backend"},
               fmt::format("No backend called {} is registered with {}.", elided(backend, 60), torchName(capabilities)),
               RuleReport::setting("Use " + guess, "compile.backend", guess));
    return;
  }
  if (!backend.starts_with("eager") && !backend.starts_with("aot_") && backend != "cudagraphs") return;
  for (const char* key : {"compile.mode", "compile.options"}) {
    if (!report.settings.isChanged(key)) continue;
    report.add(Warning, "ignored_by_backend", {key, "compile.backend"},
               fmt::format("The {} backend ignores {}.", backend, key),
               RuleReport::removing("Use inductor", "compile.backend"));
  }
}

void checkCudaGraphs(RuleReport& report) {
  const Settings& settings = report.settings;
  if (!compilesCudaGraphs(settings, report.context.capabilities)) return;
  const std::string key = settings["compile.backend"].text() == "cudagraphs" ? "compile.backend"
                          : settings.isChanged("compile.mode")               ? "compile.mode"
                                                                             : "compile.options";
  if (report.context.onGpu == false) {
    Fix fix = RuleReport::removing("Do without CUDA graphs", key);
    if (key == "compile.options") fix.edits.front().path.emplace_back("triton.cudagraphs");
    if (settings[key] == Value("max-autotune"))
      fix.edits = {Edit::set({"compile", "mode"}, "max-autotune-no-cudagraphs")};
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

bool compilesCudaGraphs(const Settings& settings, const Capabilities& capabilities) {
  if (!settings.compiles()) return false;
  const std::string& backend = settings["compile.backend"].text();
  if (backend != "inductor") return backend == "cudagraphs";
  return settings["compile.options"]["triton.cudagraphs"].isTrue() ||
         capabilities.modeOptions[settings["compile.mode"].text()]["triton.cudagraphs"].isTrue();
}

}  // namespace tb
