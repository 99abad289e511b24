#include "core/targets/export_plan.h"

#include <array>

namespace tb {

std::string_view nameOf(Outcome::Status status) {
  return std::array{"written", "translated", "not_supported", "kept"}.at(static_cast<std::size_t>(status));
}

void ExportPlan::set(const Path& path, const Value& value) {
  const Value* old = job.root.findPath(path);
  if (old == nullptr || *old != value) edits.push_back(Edit::set(path, value));
}

void ExportPlan::setUnless(const Value& assumed, const Path& path, const Value& value) {
  if (value != assumed || job.root.findPath(path) != nullptr) set(path, value);
}

void ExportPlan::remove(const Path& path) {
  if (job.root.findPath(path) != nullptr) edits.push_back(Edit::remove(path));
}

void ExportPlan::setMapping(const Path& path, const Value& mapping) {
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

void ExportPlan::written(std::string_view key, const std::string& where) {
  if (!states(key) && before.settings.valueAt(key) == settings.valueAt(key)) return;
  outcomes.push_back(
      {std::string(key), settings.valueAt(key), Outcome::Status::Written, where == key ? "" : "As " + where + "."});
}

void ExportPlan::translated(std::string_view key, std::string detail) {
  outcomes.push_back({std::string(key), settings.valueAt(key), Outcome::Status::Translated, std::move(detail)});
}

void ExportPlan::unsupported(std::string_view key, std::string reason) {
  if (!settings.isChangedAt(key)) return;
  outcomes.push_back({std::string(key), settings.valueAt(key), Outcome::Status::Unsupported, std::move(reason)});
}

void ExportPlan::unsupportedSection(std::string_view section, const std::string& reason) {
  for (const Field* field : settings.changedFields()) {
    if (field->section() == section) unsupported(field->key, reason);
  }
}

void planLossScaling(ExportPlan& plan, const std::string& framework) {
  const auto key = keys::precision::grad_scaler;
  if (plan.settings.get(keys::precision::autocast) != "float16") {
    plan.unsupported(key, framework + " scales the loss only under fp16.");
  } else if (plan.states(key)) {
    plan.written(key, "part of fp16");
  } else {
    plan.translated(key, framework + " always scales the loss under fp16.");
  }
}

}  // namespace tb
