#include "core/targets/plan.h"

#include <array>

namespace tb {

std::string_view nameOf(Outcome::Fate fate) {
  return std::array{"written", "translated", "not_supported", "kept"}.at(static_cast<std::size_t>(fate));
}

void Plan::set(const Path& path, const Value& value) {
  const Value* old = job.root.findPath(path);
  if (old == nullptr || *old != value) edits.push_back(Edit::set(path, value));
}

void Plan::setUnless(const Value& assumed, const Path& path, const Value& value) {
  if (value != assumed || job.root.findPath(path) != nullptr) set(path, value);
}

void Plan::remove(const Path& path) {
  if (job.root.findPath(path) != nullptr) edits.push_back(Edit::remove(path));
}

void Plan::setMapping(const Path& path, const Value& mapping) {
  const Value* old = job.root.findPath(path);
  if (old == nullptr || old->entries().empty() || isCommandLine(job.dialect)) {
    set(path, mapping);
    return;
  }
  const auto below = [&](const std::string& key) {
    Path own = path;
    own.push_back(key);
    return own;
  };
  for (const auto& [key, value] : mapping.entries()) set(below(key), value);
  for (const auto& entry : old->entries()) {
    if (mapping.find(entry.first) == nullptr) remove(below(entry.first));
  }
}

void Plan::written(std::string_view key, const std::string& where) {
  if (!states(key) && before.settings[key] == settings[key]) return;
  outcomes.push_back(
      {std::string(key), settings[key], Outcome::Fate::Written, where == key ? "" : "As " + where + "."});
}

void Plan::translated(std::string_view key, std::string detail) {
  outcomes.push_back({std::string(key), settings[key], Outcome::Fate::Translated, std::move(detail)});
}

void Plan::unsupported(std::string_view key, std::string reason) {
  if (!settings.isChanged(key)) return;
  outcomes.push_back({std::string(key), settings[key], Outcome::Fate::Unsupported, std::move(reason)});
}

void Plan::unsupportedSection(std::string_view section, const std::string& reason) {
  for (const Field* field : settings.changedFields()) {
    if (field->section() == section) unsupported(field->key, reason);
  }
}

}  // namespace tb
