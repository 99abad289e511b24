#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "core/document/diagnostic.h"
#include "core/document/value.h"

namespace tb {

inline constexpr int kMaxNesting = 100;
/// Limits on a document's size, counted with its aliases expanded.
inline constexpr std::size_t kMaxValues = 1'000'000;
inline constexpr std::size_t kMaxExpandedBytes = std::size_t{64} << 20;

struct Alias {
  Span span;
  Span anchor;
  Value value;
};

struct Document {
  Value root = {};                       // null if the text is empty or malformed
  std::optional<Diagnostic> error = {};  // parsing stops at the first error
  std::vector<Alias> aliases = {};       // in the order of the text
  Diagnostics warnings = {};             // repeated keys, where the dialect allows them
  bool json = false;
  bool readsAlikeLeniently = true;  // whether Dialect::Lenient would give the same result
};

/// Parses YAML or JSON (comments and trailing commas allowed) from UTF-8, giving each value its Source.
Document parseDocument(std::string_view text, Dialect dialect = Dialect::Lenient);

}  // namespace tb
