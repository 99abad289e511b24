#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tb {

struct DiffLine {
  char mark = ' ';        // ' ' kept, '-' removed or '+' added
  std::string_view text;  // with its line end, if it has one
};

/// Every line of both texts, which must outlive the answer.
std::vector<DiffLine> diffLines(std::string_view before, std::string_view after);

/// What `patch` reads, with three lines of context. Empty if the texts are equal.
std::string unifiedDiff(std::string_view before, std::string_view after, std::string_view fileName);

/// A replaced line counts once.
std::size_t changedLineCount(std::string_view before, std::string_view after);

}  // namespace tb
