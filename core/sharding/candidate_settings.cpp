#include "core/sharding/candidate_settings.h"

#include "core/settings/schema/lenient.h"

namespace tb::sharding {

Settings settingsToPlan(const Study& study, const Candidate& candidate) {
  const Value& candidates = study.root[spelledPath(study.root, {"candidates"}).front()];
  const Value& own = candidates[candidate.name];
  const Field& field = *findField(settingsFields(), keys::sharding::axis_dims);
  const Value* written = own.findPath(spelledPath(own, field.path()));
  Settings settings = candidate.settings;
  if (written != nullptr && !written->isNull()) {
    settings.setAt(field.key, *written);
  } else if (!study.defaultCandidates || candidate.name == study.baseline) {
    settings.setAt(field.key, field.defaultValue);
  }
  return settings;
}

}  // namespace tb::sharding
