#pragma once

#include "core/document/diagnostic.h"
#include "core/hardware/capabilities.h"
#include "core/settings/schema/field_values.h"
#include "core/settings/sections/assumptions.h"

namespace tb {

/// The hardware, model and task that settings are validated for. A rule that needs something unknown reports nothing.
struct RuleContext {
  const Capabilities& capabilities;
  std::optional<bool> onGpu = {};
  std::optional<bool> training = {};
  std::optional<Gpu> gpu = {};
  ModelFacts model = {};
  std::optional<std::int64_t> devices = {};
  std::int64_t hosts = 1;
  std::string target = {};             // the framework whose defaults apply
  bool exportedModel = false;          // a .pt or .pt2 file
  std::string modelFile = {};          // the model's Python file, which may register a backend of its own
  std::optional<bool> isCommand = {};  // whether the settings are for a script, which has its own
  bool hasAdapter = false;             // its weights stay in float32, whatever precision.weights is
  std::string optimizer = {};          // workload.optimizer
  std::int64_t accumulation = 1;
  std::optional<bool> generating = {};

  /// Overrides the GPU and the model if `assumptions` has them, and takes its device and host counts.
  void adopt(const Assumptions& assumptions) {
    if (assumptions.gpu) std::tie(gpu, onGpu) = std::pair(assumptions.gpu, true);
    if (assumptions.model) model = *assumptions.model;
    devices = assumptions.devices;
    hosts = assumptions.hosts;
  }
};

/// Collects the rules' diagnostics for one candidate's settings. Paths are canonical and relative to those settings.
class RuleReport {
 public:
  RuleReport(const Settings& settings, const RuleContext& context) : settings(settings), context(context) {}

  /// Adds a diagnostic at the first of `keys`. The other keys become its related paths.
  Diagnostic& add(Severity severity, std::string code, const Words& keys, std::string message, Fix fix) {
    Diagnostic& added =
        found.emplace_back(Diagnostic{severity, std::move(code), std::move(message), split(keys.front(), '.')});
    added.fix = std::move(fix);
    for (auto key = keys.begin() + 1; key != keys.end(); ++key) added.related.push_back(split(*key, '.'));
    return added;
  }

  static Fix setting(std::string title, std::string_view key, Value value) {
    return {std::move(title), {Edit::set(split(key, '.'), std::move(value))}};
  }
  static Fix removing(std::string title, std::string_view key) {
    return {std::move(title), {Edit::remove(split(key, '.'))}};
  }

  const Settings& settings;
  const RuleContext& context;
  Diagnostics found;
};

}  // namespace tb
