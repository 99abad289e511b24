#pragma once

#include "core/document/record.h"

namespace tb {

struct Settings;
struct Conditions;

/// The dotted key of a field of Settings or of Conditions.
template <typename Owner, typename T>
struct FieldKey : Key<T> {};

/// What a runner saw of the settings taking effect, under the keys in tb::facts. A fact is absent if no setting called
/// for it, and null if the runner could not tell.
using Applied = Record;

}  // namespace tb

// Key constants such as tb::keys::compile::mode, generated from the tunebench package's _settings folder.
#include "applied_keys.inc"
#include "setting_keys.inc"
