#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/base/text.h"
#include "core/document/value.h"

namespace tb {

/// The format version of settings files and studies.
inline constexpr int kSettingsVersion = 1;

enum class FieldType {
  Flag,        // a boolean; may also be null if that is its default
  Count,       // a whole number, at least Field::minimum
  Number,      // above 0
  Choice,      // one of Field::choices
  ChoiceList,  // several of Field::choices, in order
  Backend,     // this and Mode take their choices from the user's torch
  Mode,
  Device,
  Mapping,  // with arbitrary keys
  Any,      // kept as written
};

/// Whether a setting holds for a whole process, or could differ between two modules of a model.
enum class FieldScope { Process, Module };

/// One setting's row in the table that drives reading, validation, the form and the reference page. The rows are
/// generated from _settings/schema.py and study_schema.py in the tunebench package.
struct Field {
  std::string key;  // dotted: "compile.mode"
  std::string label;
  FieldType type = FieldType::Any;
  Value defaultValue = {};
  std::string help = {};
  Words choices = {};
  std::string unsetLabel = {};  // what null means, where it is allowed: "Auto"
  std::int64_t minimum = 1;
  bool inForm = true;
  bool supported = true;  // whether this version can run with anything but the default
  FieldScope scope = FieldScope::Process;
  std::string attribute = {};  // its name in Python

  Path path() const { return split(key, '.'); }
  std::string section() const;
};

using Fields = std::vector<Field>;

const Fields& settingsFields();
/// The fields of a study's `workload` and `measure` sections.
const Fields& studyFields();
/// Looks up a field by its dotted key; null if there is none.
const Field* findField(const Fields& fields, std::string_view key);

/// The field's default as a sentence: "Default: inductor."
std::string defaultText(const Field& field);

}  // namespace tb
