#pragma once

#include <map>
#include <set>
#include <string_view>
#include <vector>

#include "core/settings/schema/keys.h"
#include "core/settings/schema/schema.h"

namespace tb {

/// Canonical values for one table of fields. A value equal to its default is not stored.
class FieldValues {
 public:
  explicit FieldValues(const Fields& fields) : fields_(&fields) {}

  /// Access by a key that is known only at run time, as when a file or a form is read. It must be in the table.
  const Value& valueAt(std::string_view key) const;
  bool isChangedAt(std::string_view key) const;
  void setAt(std::string_view key, Value value);

  /// Sets a field to its default, and keeps it in writing: for a script, that turns the script's own setting off.
  void spellOutAt(std::string_view key);
  bool isSpelledOutAt(std::string_view key) const;
  bool differsAt(std::string_view key, const FieldValues& other) const;
  void copyAt(std::string_view key, const FieldValues& other);

  /// The fields that differ from their defaults, in the table's order.
  std::vector<const Field*> changedFields() const;
  /// The changed and the spelled-out values, nested as in a file.
  Value toValue() const;
  const Fields& fields() const { return *fields_; }

  bool operator==(const FieldValues&) const = default;

 private:
  const Field& field(std::string_view key) const;

  const Fields* fields_;
  std::map<const Field*, Value> changed_;
  std::set<const Field*> spelledOut_;
};

/// FieldValues with typed keys, so that a misspelt key, or a key of the other table, does not compile.
template <typename Owner>
struct TypedFields : FieldValues {
  template <typename T>
  decltype(auto) get(FieldKey<Owner, T> key) const {
    return readAs<T>(valueAt(key.name));
  }
  template <typename T>
  const Value& operator[](FieldKey<Owner, T> key) const {
    return valueAt(key.name);
  }
  template <typename T>
  bool isChanged(FieldKey<Owner, T> key) const {
    return isChangedAt(key.name);
  }
  template <typename T>
  void set(FieldKey<Owner, T> key, Value value) {
    setAt(key.name, std::move(value));
  }

 private:
  friend Owner;
  explicit TypedFields(const Fields& fields) : FieldValues(fields) {}
};

/// One candidate's settings.
struct Settings : TypedFields<Settings> {
  Settings() : TypedFields(settingsFields()) {}

  bool compiles() const { return get(keys::compile::enabled); }
  /// A line such as "compile.mode: max-autotune" for each value that differs from `other`'s.
  Words differencesFrom(const Settings& other) const;
};

/// A study's `workload` and `measure` sections, which all its candidates share.
struct Conditions : TypedFields<Conditions> {
  Conditions() : TypedFields(studyFields()) {}

  bool training() const { return get(keys::workload::task) == "training"; }
  bool generating() const { return get(keys::workload::task) == "generation"; }
};

}  // namespace tb
