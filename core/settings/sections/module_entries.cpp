#include "core/settings/sections/module_entries.h"

namespace tb {

std::vector<ModuleEntry> moduleEntries(const Settings& settings) {
  std::vector<ModuleEntry> entries;
  for (const auto& [pattern, written] : settings[keys::modules].entries()) {
    ModuleEntry& entry = entries.emplace_back(ModuleEntry{pattern, {}, settings});
    entry.inForce.set(keys::modules, Value::map());
    for (const Field& field : settingsFields()) {
      const Value* value = field.scope == FieldScope::Module ? written.findPath(field.path()) : nullptr;
      if (value == nullptr) continue;
      *value == field.defaultValue ? entry.own.spellOutAt(field.key) : entry.own.setAt(field.key, *value);
      entry.inForce.copyAt(field.key, entry.own);
    }
  }
  return entries;
}

std::vector<Settings> variantsOf(const Settings& settings) {
  std::vector<Settings> variants{settings};
  for (ModuleEntry& entry : moduleEntries(settings)) variants.push_back(std::move(entry.inForce));
  return variants;
}

bool isChangedAnywhere(const Settings& settings, std::string_view key) {
  return holdsAnywhere(settings, [key](const Settings& one) { return one.isChangedAt(key); });
}

Settings withEntry(Settings settings, const std::string& pattern, const Value::Map& changes) {
  Value entries = settings[keys::modules];
  for (const auto& [key, value] : changes) {
    Path path = split(key, '.');
    path.insert(path.begin(), pattern);
    entries.setPath(path, value);
  }
  settings.set(keys::modules, entries);
  return settings;
}

Settings withoutEntriesOf(Settings settings, std::string_view key, const Value& value) {
  Value entries = Value::map();
  for (ModuleEntry& entry : moduleEntries(settings)) {
    if (entry.own.valueAt(key) == value) entry.own.copyAt(key, Settings());
    if (entry.own != Settings()) entries.set(entry.pattern, entry.own.toValue());
  }
  settings.set(keys::modules, entries);
  return settings;
}

}  // namespace tb
