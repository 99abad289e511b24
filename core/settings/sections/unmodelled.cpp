#include "core/settings/sections/unmodelled.h"

#include <fmt/core.h>

namespace tb {

Value toValue(const Unmodelled& unmodelled) {
  Value::List rows;
  for (const UnmodelledKey& one : unmodelled)
    rows.push_back(Value::map({{"key", one.key}, {"why", one.why}, {"changes_step", one.changesStep}}));
  return rows;
}

Unmodelled unmodelledIn(const Conditions& conditions) {
  Unmodelled unmodelled;
  for (const Value& row : conditions[keys::measure::unmodelled].items()) {
    const std::string& key = row["key"].text();
    if (findField(studyFields(), key) != nullptr && conditions.isChangedAt(key)) continue;
    unmodelled.push_back({key, row["why"].text(), row["changes_step"] != Value(false)});
  }
  return unmodelled;
}

bool isWellFormed(const Value& unmodelled) {
  const auto isEntry = [](const Value& row) {
    return row["key"].isText() && (row["changes_step"].isFlag() || row["changes_step"].isNull());
  };
  return unmodelled.isNull() || (unmodelled.isList() && std::ranges::all_of(unmodelled.items(), isEntry));
}

Words standInKeys(const Unmodelled& unmodelled) {
  Words keys;
  for (const UnmodelledKey& one : unmodelled) {
    if (one.changesStep) keys.push_back(one.key);
  }
  return keys;
}

bool withholdsWinner(const Conditions& conditions) {
  return !conditions.get(keys::measure::accept_stand_in) && !standInKeys(unmodelledIn(conditions)).empty();
}

std::string offerCommand(const std::string& command) {
  return fmt::format("Measure the job itself with `tunebench tune -- {}`.",
                     command.empty() ? "python train.py …" : command);
}

}  // namespace tb
