#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tb {

struct DiffLine {
  char mark = ' ';        // ' ' kept, '-' removed or '+' added
  std::string_view text;  // with its line end, if it has one
};

/// A line-by-line diff that includes the unchanged lines. The result points into both texts, which must outlive it.
std::vector<DiffLine> diffLines(std::string_view before, std::string_view after);

/// A unified diff for `patch`, with three lines of context. Empty if the texts are equal.
std::string unifiedDiff(std::string_view before, std::string_view after, std::string_view fileName);

/// The number of lines added, removed or replaced. A replaced line counts once.
std::size_t changedLineCount(std::string_view before, std::string_view after);

}  // namespace tb
