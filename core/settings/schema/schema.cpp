#include "core/settings/schema/schema.h"

#include "core/document/yaml.h"

namespace tb {

std::string Field::section() const {
  return key.substr(0, key.find('.'));
}

const Fields& settingsFields() {
  static const Fields kFields{
#include "settings_fields.inc"
  };
  return kFields;
}

const Fields& studyFields() {
  static const Fields kFields{
#include "study_fields.inc"
  };
  return kFields;
}

const Field* findField(const Fields& fields, std::string_view key) {
  const auto found = std::find_if(fields.begin(), fields.end(), [&](const Field& field) { return field.key == key; });
  return found != fields.end() ? &*found : nullptr;
}

std::string defaultText(const Field& field) {
  return "Default: " + (field.unsetLabel.empty() ? toYamlLine(field.defaultValue) : lowered(field.unsetLabel)) + ".";
}

}  // namespace tb
