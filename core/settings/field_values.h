#pragma once

#include <map>
#include <string_view>
#include <vector>

#include "core/settings/schema.h"

namespace tb {

/// Canonical values for one table of fields. A value equal to its default is not stored.
class FieldValues {
 public:
  explicit FieldValues(const Fields& fields) : fields_(&fields) {}

  /// The key must be in the table.
  const Value& operator[](std::string_view key) const;
  bool isChanged(std::string_view key) const;
  void set(std::string_view key, Value value);

  /// In the table's order.
  std::vector<const Field*> changedFields() const;
  /// The changed values, nested as in a file.
  Value toValue() const;
  const Fields& fields() const { return *fields_; }

  bool operator==(const FieldValues&) const = default;

 private:
  const Field& field(std::string_view key) const;

  const Fields* fields_;
  std::map<const Field*, Value> changed_;
};

/// One candidate's settings.
struct Settings : FieldValues {
  Settings() : FieldValues(settingsFields()) {}

  bool compiles() const { return (*this)["compile.enabled"].isTrue(); }
  /// "compile.mode: max-autotune" for each value that differs from `other`'s.
  Words differencesFrom(const Settings& other) const;
};

/// A study's `workload` and `measure`.
struct Conditions : FieldValues {
  Conditions() : FieldValues(studyFields()) {}

  bool training() const { return (*this)["workload.task"].text() == "training"; }
};

}  // namespace tb
