#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "core/settings/schema/field_values.h"

namespace tb {

/// One entry of the `modules` setting.
struct ModuleEntry {
  std::string pattern;
  Settings own;      // what it spells out, defaults included
  Settings inForce;  // those over the model's

  bool spells(std::string_view key) const { return own.isChangedAt(key) || own.isSpelledOutAt(key); }
};

std::vector<ModuleEntry> moduleEntries(const Settings& settings);

/// The model's settings, and then those in force under each entry.
std::vector<Settings> variantsOf(const Settings& settings);

template <typename Predicate>
bool holdsAnywhere(const Settings& settings, Predicate holds) {
  return settings.isChanged(keys::modules) ? std::ranges::any_of(variantsOf(settings), holds) : holds(settings);
}
bool isChangedAnywhere(const Settings& settings, std::string_view key);
inline bool compilesAnywhere(const Settings& settings) {
  return isChangedAnywhere(settings, keys::compile::enabled);
}

/// Adds values, by dotted key, to the entry for a pattern.
Settings withEntry(Settings settings, const std::string& pattern, const Value::Map& changes);
/// Removes this value of a key from every entry, and the entries that are then empty.
Settings withoutEntriesOf(Settings settings, std::string_view key, const Value& value);

}  // namespace tb
