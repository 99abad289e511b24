#include <fmt/core.h>

#include "core/settings/rules/model_rules.h"
#include "core/settings/rules/rule_groups.h"

namespace tb {

bool appliesTo(const Field& field, bool isCommand) {
  const std::string section = field.section();
  const bool onlyForCommands =
      section == "data" || field.key == keys::workload::step || field.key == keys::measure::write_limit_gib;
  if (!isCommand || onlyForCommands) return isCommand == onlyForCommands;
  if (section == "workload")
    return contains(Words{keys::workload::task, keys::workload::device, keys::workload::threads}, field.key);
  return field.key != keys::measure::target && !contains(Words{"runtime", "onnxruntime", "sharding"}, section);
}

void checkScript(RuleReport& report) {
  const Settings& settings = report.settings;
  if (settings[keys::data::workers] == Value(0) && settings.isChanged(keys::data::prefetch)) {
    report.add(Severity::Error, "prefetch_without_workers", {keys::data::prefetch, keys::data::workers},
               "Only workers prefetch, and data.workers is 0.",
               RuleReport::removing("Remove it", keys::data::prefetch));
  }
  if (settings[keys::data::pin_memory].isTrue() && report.context.onGpu == false) {
    report.add(Severity::Warning, "needs_gpu", {keys::data::pin_memory}, "Pinned memory has no effect on a CPU.",
               RuleReport::removing("Remove it", keys::data::pin_memory));
  }
  if (!report.context.isCommand.has_value()) return;
  const bool isCommand = *report.context.isCommand;
  for (const Field* field : settings.changedFields()) {
    if (appliesTo(*field, isCommand)) continue;
    report.add(Severity::Error, isCommand ? "not_for_commands" : "only_for_commands", {field->key},
               isCommand ? fmt::format("{} cannot be applied to a script from outside.", field->key)
                         : fmt::format("{} is for a command's DataLoaders, and this study has a model.", field->key),
               RuleReport::removing("Remove it", field->key));
  }
}

}  // namespace tb
