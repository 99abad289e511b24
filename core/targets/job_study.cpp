#include "core/targets/job_study.h"

#include "core/document/yaml.h"
#include "core/settings/target_defaults.h"

namespace tb {
namespace {

/// Frameworks take a Hub id or a folder. Anything else would be a file that a run of the study executes.
bool isPlainModelName(const std::string& name) {
  return !name.empty() && !name.ends_with(".py") && !contains(name, ".py:") && !name.ends_with(".pt") &&
         !name.ends_with(".pt2");
}

}  // namespace

std::string studyTextFor(const JobFile& file, const std::string& model) {
  const Reading& reading = file.reading;
  Conditions conditions = reading.conditions;
  const bool hasDefaults = contains(findField(studyFields(), "measure.target")->choices, file.target->name);
  const std::string target = hasDefaults ? file.target->name : "";
  if (hasDefaults) conditions.set("measure.target", target);
  const std::string baseline = file.target->name == "automodel" ? "recipe" : "job";

  const Value named = !model.empty() ? model : isPlainModelName(reading.model) ? Value(reading.model) : Value();
  Value study = Value::map({{"version", kSettingsVersion}, {"model", named}});
  const Value sections = conditions.toValue();
  for (const auto& [name, section] : sections.entries()) study.set(name, section);
  study.set("baseline", baseline);
  study.setPath({"candidates", baseline}, briefUnder(target, reading.settings));
  for (const Candidate& candidate : reading.alternatives) {
    study.setPath({"candidates", candidate.name}, briefUnder(target, candidate.settings));
  }
  return toYaml(study);
}

}  // namespace tb
