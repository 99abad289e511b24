#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/document/dialect.h"
#include "core/document/value.h"

namespace tb {

struct Edit {
  enum class Action { Set, Remove, Rename };

  Action action = Action::Set;
  Path path;
  Value value;  // for Rename, the new key

  static Edit set(Path path, Value value) { return {Action::Set, std::move(path), std::move(value)}; }
  static Edit remove(Path path) { return {Action::Remove, std::move(path), {}}; }
  static Edit rename(Path path, std::string key) { return {Action::Rename, std::move(path), std::move(key)}; }
};

/// Changes only the text of the values concerned, so that comments, order and quoting elsewhere survive. An alias of a
/// changed value is written out, and so keeps its meaning. Each result is parsed again and compared with what was
/// meant. Throws Error if the text is malformed or cannot be edited safely. Line ends must be "\n". In our own files a
/// comment goes with the value that is removed; in other dialects it stays.
std::string applyEdits(std::string text, const std::vector<Edit>& edits, Dialect dialect = Dialect::Lenient);

}  // namespace tb
