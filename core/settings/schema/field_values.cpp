#include "core/settings/schema/field_values.h"

#include <stdexcept>

#include "core/document/yaml.h"

namespace tb {

const Field& FieldValues::field(std::string_view key) const {
  const Field* found = findField(*fields_, key);
  if (found == nullptr) throw std::logic_error("The schema has no " + std::string(key));
  return *found;
}

const Value& FieldValues::valueAt(std::string_view key) const {
  const Field& wanted = field(key);
  const auto found = changed_.find(&wanted);
  return found != changed_.end() ? found->second : wanted.defaultValue;
}

bool FieldValues::isChangedAt(std::string_view key) const {
  return changed_.contains(&field(key));
}

void FieldValues::setAt(std::string_view key, Value value) {
  const Field& target = field(key);
  spelledOut_.erase(&target);
  if (value == target.defaultValue) {
    changed_.erase(&target);
  } else {
    changed_[&target] = std::move(value);
  }
}

void FieldValues::spellOutAt(std::string_view key) {
  changed_.erase(&field(key));
  spelledOut_.insert(&field(key));
}

bool FieldValues::isSpelledOutAt(std::string_view key) const {
  return !spelledOut_.empty() && spelledOut_.contains(&field(key));
}

bool FieldValues::differsAt(std::string_view key, const FieldValues& other) const {
  return valueAt(key) != other.valueAt(key) || isSpelledOutAt(key) != other.isSpelledOutAt(key);
}

void FieldValues::copyAt(std::string_view key, const FieldValues& other) {
  other.isSpelledOutAt(key) ? spellOutAt(key) : setAt(key, other.valueAt(key));
}

std::vector<const Field*> FieldValues::changedFields() const {
  std::vector<const Field*> result;
  result.reserve(changed_.size());
  for (const auto& entry : changed_) result.push_back(entry.first);
  return result;
}

Value FieldValues::toValue() const {
  Value result = Value::map();
  Value::Map section;  // a section's fields are adjacent in the table
  for (auto entry = changed_.begin(); entry != changed_.end();) {
    const auto& [changed, value] = *entry++;
    const std::string_view key = changed->key;
    const std::size_t dot = key.find('.');
    if (dot == std::string_view::npos) {
      result.set(key, value);
      continue;
    }
    section.emplace_back(key.substr(dot + 1), value);
    if (entry == changed_.end() || !entry->first->key.starts_with(key.substr(0, dot + 1)))
      result.set(key.substr(0, dot), std::exchange(section, {}));
  }
  for (const Field* spelled : spelledOut_) result.setPath(spelled->path(), spelled->defaultValue);
  return result;
}

Words Settings::differencesFrom(const Settings& other) const {
  Words lines;
  for (const Field& each : fields()) {
    if (!differsAt(each.key, other)) continue;
    if (each.key != keys::modules || !isChanged(keys::modules)) {
      lines.push_back(each.key + ": " + toYamlLine(valueAt(each.key)));
      continue;
    }
    for (const auto& [pattern, entry] : get(keys::modules).entries())
      lines.push_back("in " + pattern + ": " + toYamlLine(entry));
  }
  return lines;
}

}  // namespace tb
