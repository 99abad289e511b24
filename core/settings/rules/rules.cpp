#include "core/settings/rules/rules.h"

#include <fmt/core.h>

#include "core/backends/backend.h"
#include "core/document/yaml.h"
#include "core/settings/rules/rule_groups.h"
#include "core/settings/schema/field_reader.h"
#include "core/settings/schema/lenient.h"
#include "core/settings/schema/target_defaults.h"

namespace tb {
namespace {

void checkAttention(RuleReport& report) {
  const Settings& settings = report.settings;
  Words backends = settings.get(keys::attention::backends);
  if (backends.empty()) return;
  const std::string& implementation = settings.get(keys::attention::implementation);
  if (!implementation.empty() && implementation != "sdpa") {
    report.add(Severity::Warning, "attention_not_sdpa", {keys::attention::backends, keys::attention::implementation},
               fmt::format("These kernels belong to sdpa, so {} does not use them.", implementation),
               RuleReport::setting("Use sdpa", keys::attention::implementation, "sdpa"));
  }
  if (report.context.onGpu == false && !contains(backends, "flash") && !contains(backends, "math")) {
    backends.emplace_back("math");
    report.add(Severity::Warning, "needs_gpu", {keys::attention::backends},
               "A CPU has only the flash and math kernels.",
               RuleReport::setting("Allow math too", keys::attention::backends, backends));
  }
}

void checkPrecision(RuleReport& report) {
  const Settings& settings = report.settings;
  const bool scales = settings.get(keys::precision::grad_scaler);
  const std::string trainedIn = report.context.hasAdapter ? "float32" : settings.get(keys::precision::weights);
  const bool halfWeights = trainedIn == "float16";
  if (scales && halfWeights) {
    report.add(Severity::Error, "scaler_with_float16_weights", {keys::precision::grad_scaler, keys::precision::weights},
               "Loss scaling cannot unscale the gradients of float16 weights.",
               {"Autocast to float16 instead",
                {Edit::set({"precision", "autocast"}, "float16"), Edit::remove({"precision", "weights"})}});
  } else if (scales && trainedIn == "bfloat16" && report.context.training != false) {
    report.add(Severity::Error, "scaler_with_bfloat16_weights",
               {keys::precision::grad_scaler, keys::precision::weights},
               "Loss scaling cannot unscale the gradients of bfloat16 weights, which do not need it.",
               RuleReport::removing("Turn it off", keys::precision::grad_scaler));
  } else if (scales && report.context.training == false) {
    report.add(Severity::Warning, "scaler_in_inference", {keys::precision::grad_scaler},
               "Loss scaling has no effect in inference.",
               RuleReport::removing("Turn it off", keys::precision::grad_scaler));
  } else if (!scales && report.context.training == true && halfWeights) {
    report.add(Severity::Warning, "float16_without_scaler", {keys::precision::weights},
               "AdamW's state underflows in float16, so training usually ends in NaN.",
               RuleReport::setting("Use bfloat16", keys::precision::weights, "bfloat16"));
  } else if (!scales && report.context.training == true &&
             (settings.get(keys::precision::autocast) == "float16" ||
              settings.get(keys::precision::weights) == "float16")) {
    report.add(Severity::Warning, "float16_without_scaler", {keys::precision::autocast, keys::precision::grad_scaler},
               "Without loss scaling, small float16 gradients become zero.",
               RuleReport::setting("Turn on loss scaling", keys::precision::grad_scaler, true));
  }
  if (settings[keys::precision::tf32].isTrue() && report.context.onGpu == false) {
    report.add(Severity::Warning, "needs_gpu", {keys::precision::tf32}, "TF32 has no effect on a CPU.",
               RuleReport::removing("Leave TF32 alone", keys::precision::tf32));
  }
}

void checkTorchConfig(RuleReport& report) {
  for (const auto& entry : report.settings[keys::torch_config].entries()) {
    const std::string& name = entry.first;
    if (name.starts_with("torch.backends.") || (name.starts_with("torch.") && contains(name, ".config."))) continue;
    const Path path{"torch_config", name};
    report
        .add(Severity::Error, "unknown_flag", {"torch_config"},
             fmt::format("{} is not the full name of a flag under torch.backends or a torch config module.",
                         elided(name, 60)),
             {"Remove " + elided(name, 40), {Edit::remove(path)}})
        .path = path;
  }
}

void checkSupport(RuleReport& report) {
  for (const Field* field : report.settings.changedFields()) {
    if (!field->supported) {
      report.add(Severity::Warning, "not_supported", {field->key},
                 unsupportedMessage(*field, report.settings.valueAt(field->key)),
                 RuleReport::removing("Use the default", field->key));
    }
  }
}

bool isWritten(const Value& mapping, std::string_view key) {
  return mapping.findPath(spelledPath(mapping, split(key, '.'))) != nullptr;
}

void checkOverridden(RuleReport& report, const Value& mapping, const Settings& inForce) {
  for (const Field& field : settingsFields()) {
    if (report.settings.valueAt(field.key) == inForce.valueAt(field.key) || !isWritten(mapping, field.key)) continue;
    report.add(Severity::Warning, "overridden_by_target", {field.key},
               fmt::format("A job in {} runs with {}: {} whatever it is told, so that is what is measured.",
                           report.context.target, field.key, toYamlLine(inForce.valueAt(field.key))),
               RuleReport::removing("Remove it", field.key));
  }
}

/// Normalizes compile.backend only if that gives a known backend, since a backend's name may have capitals.
void respellBackend(Settings& settings, const Capabilities& capabilities) {
  const std::string& written = settings.get(keys::compile::backend);
  if (contains(capabilities.allBackends, written)) return;
  const std::string plain = canonicalKey(written);
  if (contains(capabilities.allBackends, plain) || isPackagedCompiler(plain))
    settings.set(keys::compile::backend, plain);
}

/// Keeps an unknown quantization scheme instead of rejecting it, since a later release may have it. It cannot run.
void keepUnknownQuantization(const Value& mapping, const Path& where, Settings& settings, Diagnostics& diagnostics) {
  const Field& field = *findField(settingsFields(), keys::precision::quantization);
  Path path = spelledPath(mapping, field.path());
  const Value* written = mapping.findPath(path);
  if (written == nullptr || coerce(field, *written)) return;
  settings.setAt(field.key, *written);
  path.insert(path.begin(), where.begin(), where.end());
  std::erase_if(diagnostics, [&](const Diagnostic& one) { return one.code == "unknown_value" && one.path == path; });
}

void prepend(const Path& where, Path& path) {
  path.insert(path.begin(), where.begin(), where.end());
}

}  // namespace

void checkAll(RuleReport& report) {
  for (const auto check : {checkCompile, checkAttention, checkPrecision, checkHardware, checkExecution, checkBackends,
                           checkTorchConfig, checkSupport, checkScript, checkUpdate, checkGeneration}) {
    check(report);
  }
}

Settings readSettings(const Value& root, const Path& where, const RuleContext& context, Diagnostics& diagnostics) {
  const Value& mapping = *root.findPath(where);
  Settings settings;
  checkVersion(mapping, where, diagnostics);
  readFields(mapping, where, {"version"}, settings, diagnostics);
  respellBackend(settings, context.capabilities);
  keepUnknownQuantization(mapping, where, settings, diagnostics);
  if (context.isCommand == true) spellOutDefaults(mapping, settings);
  readModuleEntries(mapping, where, settings, diagnostics);

  RuleReport report(settings, context);
  checkAll(report);
  checkModuleEntries(report);
  Settings inForce = withTargetDefaults(settings, mapping, context);
  if (!context.target.empty()) checkOverridden(report, mapping, inForce);
  if (inForce[keys::precision::grad_scaler] != settings[keys::precision::grad_scaler]) {
    std::erase_if(report.found, [](const Diagnostic& found) { return found.code == "float16_without_scaler"; });
  }
  for (Diagnostic& diagnostic : report.found) {
    prepend(where, diagnostic.path);
    for (Path& path : diagnostic.related) prepend(where, path);
    for (Edit& edit : diagnostic.fix->edits) prepend(where, edit.path);
    locate(diagnostic, root);
    diagnostics.push_back(std::move(diagnostic));
  }
  return inForce;
}

Diagnostics hardwareFindings(const Settings& settings, const RuleContext& context) {
  RuleReport report(settings, context);
  checkHardware(report);
  return std::move(report.found);
}

Settings withTargetDefaults(Settings settings, const Value& written, const RuleContext& context) {
  const bool hasTf32 = context.gpu && context.gpu->capability >= 80;
  for (const TargetDefault& one : targetDefaults(context.target, settings, context.training == true, hasTf32)) {
    if (one.forced || !isWritten(written, one.key)) settings.setAt(one.key, one.value);
  }
  return settings;
}

Settings readCanonicalSettings(const Value& mapping) {
  Settings settings;
  for (const Field& field : settingsFields()) {
    const Value* value = mapping.findPath(field.path());
    if (value != nullptr)
      *value == field.defaultValue ? settings.spellOutAt(field.key) : settings.setAt(field.key, *value);
  }
  return settings;
}

void spellOutDefaults(const Value& mapping, Settings& settings) {
  for (const Field& field : settingsFields()) {
    const Value* written = mapping.findPath(spelledPath(mapping, field.path()));
    if (written != nullptr && coerce(field, *written) == field.defaultValue) settings.spellOutAt(field.key);
  }
}

std::string unsupportedMessage(const Field& field, const Value& value) {
  return fmt::format("This version of tunebench cannot run with {}: {}.", field.key, elided(toYamlLine(value), 60));
}

}  // namespace tb
