#include "core/targets/compile_call.h"

#include <fmt/core.h>

#include "core/document/python_literal.h"
#include "core/document/scalar.h"
#include "core/settings/sections/compile_arguments.h"

namespace tb {

CompileCall CompileCall::from(const Value& mapping, Path section) {
  const Value* fullgraph = mapping.find("fullgraph");
  return {std::move(section),
          mapping["backend"],
          mapping["mode"],
          mapping["options"],
          fullgraph != nullptr ? *fullgraph : Value(false),
          mapping["dynamic"]};
}

bool CompileCall::hasMode() const {
  return isTruthy(mode) && mode.text() != "default";
}

Path CompileCall::pathOf(const char* key) const {
  Path path = section;
  path.emplace_back(key);
  return path;
}

void CompileCall::check(const Capabilities& capabilities, JobReading& reading) const {
  Diagnostics& found = reading.diagnostics;
  if (onInductor()) {
    if (auto unknown = hasMode() ? checkModeName(mode, pathOf("mode"), capabilities.modes) : std::nullopt)
      found.push_back(*unknown);
    for (Diagnostic& one : checkOptions(options, pathOf("options"), capabilities)) found.push_back(std::move(one));
  } else if (auto unknown = checkBackendName(backend, pathOf("backend"), capabilities)) {
    found.push_back(*unknown);
  } else if (ignoresInductorSettings(backend.text()) && (hasMode() || isTruthy(options))) {
    const char* key = hasMode() ? "mode" : "options";
    reading.warn("ignored_by_backend", pathOf(key), fmt::format("The {} backend ignores {}.", backend.text(), key),
                 Fix{"Use inductor", {Edit::set(pathOf("backend"), "inductor")}});
  }
  if (!dynamic.isNull() && !dynamic.isFlag()) {
    const Value meant = typeScalar(spelling(dynamic));
    const Value flag = meant.isFlag() ? meant : meant.isInteger() ? Value(meant != Value(0)) : Value();
    const Fix respelled{"Use " + shown(flag), {Edit::set(pathOf("dynamic"), flag)}, !flag.isNull()};
    reading.error("dynamic_not_bool", pathOf("dynamic"),
                  fmt::format("dynamic must be true, false or null, not {}.", shown(dynamic)),
                  respellAsNull(dynamic, pathOf("dynamic")).value_or(respelled));
  }
  warnAboutTruth(reading, fullgraph, pathOf("fullgraph"));
  const bool replays = backend.text() == "cudagraphs" ||
                       (onInductor() && (options["triton.cudagraphs"].isTrue() ||
                                         capabilities.modeOptions[mode.text()]["triton.cudagraphs"].isTrue()));
  if (replays && dynamic.isTrue()) {
    reading.warn("cuda_graphs_with_dynamic_shapes", pathOf("dynamic"),
                 "Each new input shape records another CUDA graph.",
                 Fix{"Use static shapes", {Edit::set(pathOf("dynamic"), false)}});
  }
}

void CompileCall::adoptInto(JobReading& reading) const {
  reading.adopt(keys::compile::enabled, true);
  reading.adopt(keys::compile::backend, backend, pathOf("backend"));
  reading.adopt(keys::compile::mode, mode, pathOf("mode"));
  reading.adopt(keys::compile::options, options, pathOf("options"));
  reading.adopt(keys::compile::fullgraph, isTruthy(fullgraph));
  reading.adopt(keys::compile::dynamic, dynamic);
}

void planModeOrOptions(ExportPlan& plan, const Path& section) {
  const CompileCall old = CompileCall::from(
      plan.job.root.findPath(section) != nullptr ? *plan.job.root.findPath(section) : Value(), section);
  const Settings& settings = plan.settings;
  const bool hasOptions = settings.isChanged(keys::compile::options);
  const bool hasMode = settings.isChanged(keys::compile::mode) || (!hasOptions && !old.mode.isNull());
  plan.setUnless({}, old.pathOf("mode"), hasMode ? settings[keys::compile::mode] : Value());
  if (hasOptions) {
    plan.setMapping(old.pathOf("options"), settings[keys::compile::options]);
  } else if (hasMode || isTruthy(old.options)) {
    plan.setUnless({}, old.pathOf("options"), {});
  }
  plan.written(keys::compile::mode, join(old.pathOf("mode"), "."));
  plan.written(keys::compile::options, join(old.pathOf("options"), "."));
}

}  // namespace tb
