#include "core/targets/job_study.h"

#include "core/document/yaml.h"
#include "core/settings/schema/target_defaults.h"

namespace tb {
namespace {

/// Whether the name can be a Hub id or a folder. Anything else would be a file that running the study executes.
bool isPlainModelName(const std::string& name) {
  const std::string_view given = trimmed(name);
  const std::string extension = fs::path(given).extension().string();
  return !given.empty() && !contains(given, ":") && !contains(Words{".py", ".pt", ".pt2"}, extension);
}

}  // namespace

Unmodelled unmodelledOfStudy(const JobFile& file) {
  JobReading reading = file.reading;
  reading.listAssumedSizes();  // a file that has no workload at all lists none by itself
  return reading.unmodelled;
}

std::string studyTextFor(const JobFile& file, const std::string& model) {
  const JobReading& reading = file.reading;
  const Unmodelled unmodelled = unmodelledOfStudy(file);
  Conditions conditions = reading.conditions;
  if (!standInKeys(unmodelled).empty() && !reading.command.empty())
    conditions.set(keys::measure::job_command, reading.command);
  if (!unmodelled.empty()) conditions.set(keys::measure::unmodelled, toValue(unmodelled));
  const bool hasDefaults = contains(findField(studyFields(), keys::measure::target)->choices, file.target->name);
  const std::string target = hasDefaults ? file.target->name : "";
  if (hasDefaults) conditions.set(keys::measure::target, target);
  const std::string baseline = file.target->baselineName;

  const Value named = !model.empty() ? model : isPlainModelName(reading.model) ? Value(reading.model) : Value();
  Value study = Value::map({{"version", kSettingsVersion}, {"model", named}});
  const Value sections = conditions.toValue();
  for (const auto& [name, section] : sections.entries()) study.set(name, section);
  study.set("baseline", baseline);
  study.setPath({"candidates", baseline}, toMinimalValueForTarget(target, reading.settings));
  for (const Candidate& candidate : reading.alternatives) {
    study.setPath({"candidates", candidate.name}, toMinimalValueForTarget(target, candidate.settings));
  }
  return toYaml(study);
}

}  // namespace tb
