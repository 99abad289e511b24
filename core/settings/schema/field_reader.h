#pragma once

#include "core/document/diagnostic.h"
#include "core/settings/schema/field_values.h"

namespace tb {

/// Reads a mapping into `values`, and reports the keys and values that do not fit the schema. A value that does not
/// fit is left at its default. `where` is the mapping's path; `otherKeys` are read by the caller.
void readFields(const Value& mapping, const Path& where, const Words& otherKeys, FieldValues& values,
                Diagnostics& diagnostics);

/// The value under a canonical key, however the key is spelled; null if absent.
const Value& findLeniently(const Value& mapping, const std::string& key);

/// Reports a `version` that this program cannot read.
void checkVersion(const Value& mapping, const Path& where, Diagnostics& diagnostics);

/// Converts a diagnostic's canonical paths to the document's spelling, and sets its span.
void locate(Diagnostic& diagnostic, const Value& root);

}  // namespace tb
