#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "core/document/diagnostic.h"
#include "core/document/value.h"

namespace tb {

inline constexpr int kMostNesting = 100;
/// Counted with aliases expanded.
inline constexpr std::size_t kMostValues = 1'000'000;
inline constexpr std::size_t kMostExpandedBytes = std::size_t{64} << 20;

struct Alias {
  Span span;
  Span anchor;
  Value value;
};

struct Document {
  Value root = {};                       // null if the text is empty or malformed
  std::optional<Diagnostic> error = {};  // parsing ends at the first
  std::vector<Alias> aliases = {};       // in the order of the text
  Diagnostics warnings = {};             // repeated keys, where the dialect allows them
  bool json = false;
  bool readsAlikeLeniently = true;  // whether Dialect::Lenient would give the same
};

/// Parses YAML or JSON (comments and trailing commas allowed) from UTF-8, giving each value its Source.
Document parseDocument(std::string_view text, Dialect dialect = Dialect::Lenient);

}  // namespace tb
