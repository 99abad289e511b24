#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/document/dialect.h"
#include "core/document/value.h"

namespace tb {

/// One change to a document: set, remove or rename the value at a path.
struct Edit {
  enum class Action { Set, Remove, Rename };

  Action action = Action::Set;
  Path path;
  Value value;  // for Rename, the new key

  static Edit set(Path path, Value value) { return {Action::Set, std::move(path), std::move(value)}; }
  static Edit remove(Path path) { return {Action::Remove, std::move(path), {}}; }
  static Edit rename(Path path, std::string key) { return {Action::Rename, std::move(path), std::move(key)}; }
};

/// Applies edits to a document's text, preserving comments, order and quoting elsewhere. An alias of a changed value is
/// expanded, so that it keeps its old value. Each result is parsed again and compared with the intended one. Throws
/// Error if the text is malformed or cannot be edited safely. Line ends must be "\n". In our own files, removing a
/// value removes its comment too; in other dialects the comment stays.
std::string applyEdits(std::string text, const std::vector<Edit>& edits, Dialect dialect = Dialect::Lenient);

}  // namespace tb
