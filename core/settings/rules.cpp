#include "core/settings/rules.h"

#include <fmt/core.h>

#include "core/document/yaml.h"
#include "core/settings/backends.h"
#include "core/settings/field_reader.h"
#include "core/settings/lenient.h"
#include "core/settings/rule_report.h"
#include "core/settings/target_defaults.h"

namespace tb {
namespace {

using enum Severity;

void checkAttention(RuleReport& report) {
  const Settings& settings = report.settings;
  Words backends = settings["attention.backends"].texts();
  if (backends.empty()) return;
  const std::string& implementation = settings["attention.implementation"].text();
  if (!implementation.empty() && implementation != "sdpa") {
    report.add(Warning, "attention_not_sdpa", {"attention.backends", "attention.implementation"},
               fmt::format("These kernels belong to sdpa, so {} does not use them.", implementation),
               RuleReport::setting("Use sdpa", "attention.implementation", "sdpa"));
  }
  if (report.context.onGpu == false && !contains(backends, "flash") && !contains(backends, "math")) {
    backends.emplace_back("math");
    report.add(Warning, "needs_gpu", {"attention.backends"}, "A CPU has only the flash and math kernels.",
               RuleReport::setting("Allow math too", "attention.backends", backends));
  }
}

void checkPrecision(RuleReport& report) {
  const Settings& settings = report.settings;
  const bool scales = settings["precision.grad_scaler"].isTrue();
  const bool halfWeights = settings["precision.weights"].text() == "float16";
  if (scales && halfWeights) {
    report.add(Error, "scaler_with_float16_weights", {"precision.grad_scaler", "precision.weights"},
               "Loss scaling cannot unscale the gradients of float16 weights.",
               {"Autocast to float16 instead",
                {Edit::set({"precision", "autocast"}, "float16"), Edit::remove({"precision", "weights"})}});
  } else if (scales && settings["precision.weights"].text() == "bfloat16" && report.context.training != false) {
    report.add(Error, "scaler_with_bfloat16_weights", {"precision.grad_scaler", "precision.weights"},
               "Loss scaling cannot unscale the gradients of bfloat16 weights, which do not need it.",
               RuleReport::removing("Turn it off", "precision.grad_scaler"));
  } else if (scales && report.context.training == false) {
    report.add(Warning, "scaler_in_inference", {"precision.grad_scaler"}, "Loss scaling has no effect in inference.",
               RuleReport::removing("Turn it off", "precision.grad_scaler"));
  } else if (!scales && report.context.training == true && halfWeights) {
    report.add(Warning, "float16_without_scaler", {"precision.weights"},
               "AdamW's state underflows in float16, so training usually ends in NaN.",
               RuleReport::setting("Use bfloat16", "precision.weights", "bfloat16"));
  } else if (!scales && report.context.training == true && settings["precision.autocast"].text() == "float16") {
    report.add(Warning, "float16_without_scaler", {"precision.autocast", "precision.grad_scaler"},
               "Without loss scaling, small float16 gradients become zero.",
               RuleReport::setting("Turn on loss scaling", "precision.grad_scaler", true));
  }
  if (settings["precision.tf32"].isTrue() && report.context.onGpu == false) {
    report.add(Warning, "needs_gpu", {"precision.tf32"}, "TF32 has no effect on a CPU.",
               RuleReport::removing("Leave TF32 alone", "precision.tf32"));
  }
}

void checkTorchConfig(RuleReport& report) {
  for (const auto& entry : report.settings["torch_config"].entries()) {
    const std::string& name = entry.first;
    if (name.starts_with("torch.backends.") || (name.starts_with("torch.") && contains(name, ".config."))) continue;
    const Path path{"torch_config", name};
    report
        .add(Error, "unknown_flag", {"torch_config"},
             fmt::format("{} is not the full name of a flag under torch.backends or a torch config module.",
                         elided(name, 60)),
             {"Remove " + elided(name, 40), {Edit::remove(path)}})
        .path = path;
  }
}

void checkSupport(RuleReport& report) {
  for (const Field* field : report.settings.changedFields()) {
    if (!field->supported) {
      report.add(Warning, "not_supported", {field->key}, unsupportedMessage(*field, report.settings[field->key]),
                 RuleReport::removing("Use the default", field->key));
    }
  }
}

bool isWritten(const Value& mapping, std::string_view key) {
  return mapping.findPath(spelledPath(mapping, split(key, '.'))) != nullptr;
}

void checkOverridden(RuleReport& report, const Value& mapping, const Settings& inForce) {
  for (const Field& field : settingsFields()) {
    if (report.settings[field.key] == inForce[field.key] || !isWritten(mapping, field.key)) continue;
    report.add(Warning, "overridden_by_target", {field.key},
               fmt::format("A job in {} runs with {}: {} whatever it is told, so that is what is measured.",
                           report.context.target, field.key, toYamlLine(inForce[field.key])),
               RuleReport::removing("Remove it", field.key));
  }
}

/// Backends may have capitals, so case is forgiven only where that finds one.
void respellBackend(Settings& settings, const Capabilities& capabilities) {
  const std::string& written = settings["compile.backend"].text();
  if (contains(capabilities.allBackends, written)) return;
  const std::string plain = canonicalKey(written);
  if (contains(capabilities.allBackends, plain) || !packageOfBackend(plain).empty())
    settings.set("compile.backend", plain);
}

/// A file may name any scheme, since a later release may have it. It is kept, and only cannot run.
void keepUnknownQuantization(const Value& mapping, const Path& where, Settings& settings, Diagnostics& diagnostics) {
  const Field& field = *findField(settingsFields(), "precision.quantization");
  Path path = spelledPath(mapping, field.path());
  const Value* written = mapping.findPath(path);
  if (written == nullptr || coerce(field, *written)) return;
  settings.set(field.key, *written);
  path.insert(path.begin(), where.begin(), where.end());
  std::erase_if(diagnostics, [&](const Diagnostic& one) { return one.code == "unknown_value" && one.path == path; });
}

void prepend(const Path& where, Path& path) {
  path.insert(path.begin(), where.begin(), where.end());
}

}  // namespace

Settings readSettings(const Value& root, const Path& where, const RuleContext& context, Diagnostics& diagnostics) {
  const Value& mapping = *root.findPath(where);
  Settings settings;
  checkVersion(mapping, where, diagnostics);
  readFields(mapping, where, {"version"}, settings, diagnostics);
  respellBackend(settings, context.capabilities);
  keepUnknownQuantization(mapping, where, settings, diagnostics);

  RuleReport report(settings, context);
  for (const auto check : {checkCompile, checkAttention, checkPrecision, checkHardware, checkExecution, checkBackends,
                           checkTorchConfig, checkSupport}) {
    check(report);
  }
  Settings inForce = underTarget(settings, mapping, context);
  if (!context.target.empty()) checkOverridden(report, mapping, inForce);
  if (inForce["precision.grad_scaler"] != settings["precision.grad_scaler"]) {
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

void RuleContext::adopt(const Outlook& outlook) {
  if (outlook.gpu) std::tie(gpu, onGpu) = std::pair(outlook.gpu, true);
  if (outlook.model) model = *outlook.model;
  devices = outlook.devices;
  hosts = outlook.hosts;
}

Diagnostics hardwareFindings(const Settings& settings, const RuleContext& context) {
  RuleReport report(settings, context);
  checkHardware(report);
  return std::move(report.found);
}

Settings underTarget(Settings settings, const Value& written, const RuleContext& context) {
  const bool hasTf32 = context.gpu && context.gpu->capability >= 80;
  for (const TargetDefault& one : targetDefaults(context.target, settings, context.training == true, hasTf32)) {
    if (one.forced || !isWritten(written, one.key)) settings.set(one.key, one.value);
  }
  return settings;
}

Settings readCanonicalSettings(const Value& mapping) {
  Settings settings;
  for (const Field& field : settingsFields()) {
    if (const Value* value = mapping.findPath(field.path())) settings.set(field.key, *value);
  }
  return settings;
}

std::string unsupportedMessage(const Field& field, const Value& value) {
  return fmt::format("This version of tunebench cannot run with {}: {}.", field.key, elided(toYamlLine(value), 60));
}

}  // namespace tb
