#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/base/text.h"
#include "core/document/value.h"

namespace tb {

/// Of settings files and studies.
inline constexpr int kSettingsVersion = 1;

enum class FieldType {
  Flag,        // three-way if its default is null
  Count,       // a whole number, at least Field::minimum
  Number,      // above 0
  Choice,      // one of Field::choices
  ChoiceList,  // several, in order
  Backend,     // these two take their choices from the user's torch
  Mode,
  Device,
  Mapping,  // free keys
  Any,      // kept as written
};

/// One row of the table that drives reading, validation, the form and the reference page.
struct Field {
  std::string key;  // "compile.mode"
  std::string label;
  FieldType type = FieldType::Any;
  Value fallback = {};
  std::string help = {};
  Words choices = {};
  std::string unsetLabel = {};  // what null means, where it is allowed: "Auto"
  std::int64_t minimum = 1;
  bool inForm = true;
  bool supported = true;  // whether this version can run with anything but the default

  Path path() const { return split(key, '.'); }
  std::string section() const;
};

using Fields = std::vector<Field>;

const Fields& settingsFields();
/// A study's `workload` and `measure` sections.
const Fields& studyFields();
/// Null if there is no such key.
const Field* findField(const Fields& fields, std::string_view key);

/// "Default: inductor."
std::string defaultText(const Field& field);

}  // namespace tb
