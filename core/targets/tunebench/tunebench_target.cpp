#include "core/targets/tunebench/tunebench_target.h"

#include <fmt/core.h>

#include "core/document/json.h"
#include "core/settings/lenient.h"
#include "core/settings/rules.h"

namespace tb {
namespace {

/// Only what no framework's file has: whatever nobody recognises is ours anyway.
bool recognises(const Value& root, Dialect dialect) {
  return !isCommandLine(dialect) && hasAnyKey(root, {"candidates", "workload", "measure", "baseline"});
}

Reading read(const JobView& job) {
  const JobContext& context = job.context;
  Reading reading;
  reading.kind = isStudy(job.root) ? "study" : "settings";
  if (job.root.isNull()) {
    reading.error("empty_file", {}, "The file is empty. For PyTorch's defaults, write `version: 1`.");
  } else if (reading.kind == "study") {
    Study study = readStudy(Document{.root = job.root}, context.folder, context.capabilities, context.outlook);
    reading.normalized = study.toValue();
    reading.diagnostics = std::move(study.diagnostics);
  } else {
    RuleContext rules{context.capabilities};
    rules.adopt(context.outlook);
    reading.settings = readSettings(job.root, {}, rules, reading.diagnostics);
    Value::Map entries = reading.settings.toValue().entries();
    entries.emplace(entries.begin(), "version", kSettingsVersion);
    reading.normalized = entries;
  }
  if (hasErrors(reading.diagnostics)) reading.normalized = {};
  return reading;
}

void plan(Plan& plan) {
  for (const Field& field : settingsFields()) {
    plan.written(field.key, field.key);
    if (plan.settings[field.key] == plan.before.settings[field.key]) continue;
    const Path path = spelledPath(plan.job.root, field.path());
    field.type == FieldType::Mapping ? plan.setMapping(path, plan.settings[field.key])
                                     : plan.set(path, plan.settings[field.key]);
  }
}

std::string usage(std::string_view fileName, std::string_view /*layout*/, bool training) {
  const std::string file = toJsonLine(fileName);  // a Python string too
  std::string lines = fmt::format("import tunebench\n\nmodel = tunebench.apply(model, {})\n", file);
  if (training) {
    lines += fmt::format(
        "optimizer = tunebench.make_optimizer(model, {0}, lr=3e-4)\n"
        "step = tunebench.wrap_step(compute_loss, optimizer, {0})\n",
        file);
  }
  return lines;
}

}  // namespace

Target tunebenchTarget() {
  return {.name = "tunebench",
          .label = "PyTorch, through tunebench.apply",
          .layouts = {{"settings", "Settings", {FileFormat::Yaml, FileFormat::Json}}},
          .recognises = recognises,
          .read = read,
          .planners = {plan},
          .skeleton = [](const NewFile&) { return Value::map({{"version", kSettingsVersion}}); },
          .usage = usage};
}

}  // namespace tb
