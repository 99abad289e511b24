#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/document/edit.h"
#include "core/document/value.h"

namespace tb {

enum class Severity { Error, Warning };

struct Fix {
  std::string title;  // in the imperative: "Use static shapes"
  std::vector<Edit> edits;
  bool safe = false;  // it only respells what was plainly meant, so `validate --fix` may apply it without review
};

/// An error or warning about a document, with its location and perhaps a fix.
struct Diagnostic {
  Severity severity = Severity::Error;
  std::string code;
  std::string message;
  Path path = {};
  Span span = {};
  std::optional<Fix> fix = {};
  std::vector<Path> related = {};  // the other values involved
};

using Diagnostics = std::vector<Diagnostic>;

/// The first diagnostic that is an error; null if there is none.
const Diagnostic* firstError(const Diagnostics& diagnostics);
inline bool hasErrors(const Diagnostics& diagnostics) {
  return firstError(diagnostics) != nullptr;
}
bool startsWith(const Path& path, const Path& prefix);
/// The span to underline for a value: its own text for a scalar or a flow list, otherwise its key.
Span markedSpan(const Value& value);
/// An empty span at a byte offset, with its line and column.
Span spanAt(std::string_view text, std::size_t offset);
Value toValue(const Diagnostic& diagnostic);

}  // namespace tb
