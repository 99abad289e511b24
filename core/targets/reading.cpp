#include "core/targets/reading.h"

#include <fmt/core.h>

#include "core/document/scalar.h"
#include "core/document/scripts/shell_words.h"
#include "core/document/yaml.h"
#include "core/settings/schema/lenient.h"

namespace tb {

std::optional<Gpu> JobContext::gpu() const {
  return assumptions.gpu || capabilities.gpus.empty() ? assumptions.gpu : capabilities.gpus.front();
}

std::string JobView::fileForShell() const {
  return context.fileName.empty() ? "FILE" : quoteForShell(context.fileName);
}

void JobReading::error(std::string code, Path path, std::string message, std::optional<Fix> fix) {
  diagnostics.push_back({Severity::Error, std::move(code), std::move(message), std::move(path), {}, std::move(fix)});
}

void JobReading::warn(std::string code, Path path, std::string message, std::optional<Fix> fix) {
  diagnostics.push_back({Severity::Warning, std::move(code), std::move(message), std::move(path), {}, std::move(fix)});
}

void JobReading::adopt(std::string_view key, const Value& value, Path place) {
  FieldValues& values = findField(studyFields(), key) != nullptr ? static_cast<FieldValues&>(conditions) : settings;
  if (auto canonical = coerce(*findField(values.fields(), key), value)) values.setAt(key, std::move(*canonical));
  if (key == keys::workload::task) task = value.text();
  if (!place.empty()) places[std::string(key)] = std::move(place);
}

void JobReading::leavesOut(std::string key, std::string why) {
  if (std::ranges::count(unmodelled, key, &UnmodelledKey::key) == 0)
    unmodelled.push_back({std::move(key), std::move(why)});
}

void JobReading::standsIn(std::string key, std::string why) {
  std::erase_if(unmodelled, [&](const UnmodelledKey& one) { return one.key == key; });
  // Those that change the step come first, in the order in which they were found.
  unmodelled.insert(std::ranges::find(unmodelled, false, &UnmodelledKey::changesStep),
                    {std::move(key), std::move(why), true});
}

void JobReading::listAssumedSizes() {
  if (!conditions.isChanged(keys::workload::batch_size))
    leavesOut(keys::workload::batch_size, "The file gives no batch size, so 4 is assumed. Set the job's.");
  if (!conditions.isChanged(keys::workload::sequence_length)) {
    leavesOut(keys::workload::sequence_length,
              "The file gives no length, so 128 tokens are assumed for text. Set the job's.");
  }
}

void JobReading::suggest(std::string name, const Value::Map& changes) {
  Candidate candidate{std::move(name), settings};
  for (const auto& [key, value] : changes) {
    for (const Field& field : settingsFields()) {
      if (field.section() == key)
        candidate.settings.setAt(field.key, field.defaultValue);  // a section's name resets it
    }
    if (contains(key, ".")) candidate.settings.setAt(key, value);
  }
  if (candidate.settings != settings) alternatives.push_back(std::move(candidate));
}

const Value& valueAt(const Value& root, std::string_view path) {
  const std::size_t dot = path.find('.');
  return dot == std::string_view::npos ? root[path] : valueAt(root[path.substr(0, dot)], path.substr(dot + 1));
}

bool hasAnyKey(const Value& mapping, const Words& keys) {
  return std::ranges::any_of(keys, [&](const std::string& key) { return mapping.find(key) != nullptr; });
}

std::string shown(const Value& value) {
  return elided(toYamlLine(value), 60);
}

std::pair<std::string, Fix> guessKey(const Value& mapping, const Path& path, const Words& known) {
  const bool respelled = contains(known, canonicalKey(path.back()));
  const auto guess = respelled ? canonicalKey(path.back()) : closest(path.back(), known);
  const std::string hint = guess ? fmt::format(" Did you mean {}?", *guess) : "";
  if (!guess || mapping.find(*guess) != nullptr)
    return {hint, {"Remove " + elided(path.back(), 40), {Edit::remove(path)}}};
  return {hint, {"Rename to " + *guess, {Edit::rename(path, *guess)}, respelled}};
}

void warnAboutTruth(JobReading& reading, const Value& value, const Path& path) {
  const Value meant = typeScalar(trimmed(value.text()));
  const bool readsFalse =
      meant == Value(false) || meant == Value(0) || contains(Words{"none", "null"}, lowered(value.text()));
  if (!readsFalse) return;
  reading.warn(
      "text_is_true", path,
      fmt::format("{} is text here, and Python treats any text as true, so {} is on.", shown(value), path.back()),
      Fix{"Use false", {Edit::set(path, false)}});
}

}  // namespace tb
