#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/document/value.h"

namespace tb {

struct ShellWord {
  /// What lies between this word and the one before it.
  enum class Gap { Blank, ContinuedLine, NewLine, NewCommand };

  std::string text;  // without its quotes; variables are left as they are written
  Span span;
  Gap gap = Gap::NewCommand;
};

/// Splits a script into words as a POSIX shell would, without running it. Flags stored in a variable, as in
/// `ARGS="--a 1 --b"` or `ARGS=(--a 1)`, count as words too.
std::vector<ShellWord> splitShellWords(std::string_view text);

/// The word, quoted if a shell would otherwise change it.
std::string quoteForShell(std::string_view word);

}  // namespace tb
