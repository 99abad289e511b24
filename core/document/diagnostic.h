#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/document/edit.h"
#include "core/document/value.h"

namespace tb {

enum class Severity { Error, Warning };

struct Fix {
  std::string title;  // an order: "Use static shapes"
  std::vector<Edit> edits;
  bool safe = false;  // it only respells what was plainly meant, so `validate --fix` may apply it unseen
};

/// Something wrong or doubtful in a document.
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

/// Null if there are at most warnings.
const Diagnostic* firstError(const Diagnostics& diagnostics);
inline bool hasErrors(const Diagnostics& diagnostics) {
  return firstError(diagnostics) != nullptr;
}
bool startsWith(const Path& path, const Path& prefix);
/// What to underline for a value: itself if it is a written scalar, otherwise its key.
Span markedSpan(const Value& value);
/// The place of a byte of the text.
Span spanAt(std::string_view text, std::size_t offset);
Value toValue(const Diagnostic& diagnostic);

}  // namespace tb
