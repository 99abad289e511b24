#include "core/targets/tunebench/tunebench_target.h"

#include <fmt/core.h>

#include "core/document/json.h"
#include "core/settings/rules/rules.h"
#include "core/settings/schema/lenient.h"

namespace tb {
namespace {

/// Matches only keys that no framework has, since an unrecognised file defaults to this target anyway.
bool recognises(const Value& root, Dialect dialect) {
  return !isCommandLine(dialect) && (hasAnyKey(root, {"candidates", "workload", "measure", "baseline"}) ||
                                     (root["command"].isList() && root.entries().size() <= 3));
}

JobReading read(const JobView& job) {
  const JobContext& context = job.context;
  JobReading reading;
  reading.kind = isStudy(job.root) ? "study" : "settings";
  if (job.root.isNull()) {
    reading.error("empty_file", {}, "The file is empty. For PyTorch's defaults, write `version: 1`.");
  } else if (reading.kind == "study") {
    Study study = readStudy(Document{.root = job.root}, context.folder, context.capabilities, context.assumptions);
    reading.normalized = study.toValue();
    reading.unmodelled = unmodelledIn(study.conditions);
    reading.command = study.conditions[keys::measure::job_command].text();
    reading.diagnostics = std::move(study.diagnostics);
  } else {
    RuleContext rules{context.capabilities};
    rules.adopt(context.assumptions);
    reading.settings = readSettings(job.root, {}, rules, reading.diagnostics);
    Value::Map entries = reading.settings.toValue().entries();
    entries.emplace(entries.begin(), "version", kSettingsVersion);
    reading.normalized = entries;
  }
  if (hasErrors(reading.diagnostics)) reading.normalized = {};
  return reading;
}

void plan(ExportPlan& plan) {
  for (const Field& field : settingsFields()) {
    plan.written(field.key, field.key);
    const Path path = spelledPath(plan.job.root, field.path());
    const bool isInFile = plan.job.root.findPath(path) != nullptr;
    if (plan.forScript && !plan.states(field.key)) {
      if (isInFile) plan.remove(path);
      continue;
    }
    if (plan.settings.isSpelledOutAt(field.key) && !isInFile) {
      plan.edits.push_back(Edit::set(path, field.defaultValue));
      continue;
    }
    if (plan.settings.valueAt(field.key) == plan.before.settings.valueAt(field.key)) continue;
    field.type == FieldType::Mapping ? plan.setMapping(path, plan.settings.valueAt(field.key))
                                     : plan.set(path, plan.settings.valueAt(field.key));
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
          .label = "PyTorch, through tunebench",
          .layouts = {{"settings", "Settings", {FileFormat::Yaml, FileFormat::Json}}},
          .claims = recognises,
          .read = read,
          .planners = {plan},
          .skeleton = [](const NewFile&) { return Value::map({{"version", kSettingsVersion}}); },
          .usage = usage,
          .holdsAllocatorSteady = true,
          .sharding = ShardingSupport{.label = "Settings", .position = 4}};
}

}  // namespace tb
