#include "core/document/diff.h"

#include <dtl/dtl.hpp>
#include <fmt/core.h>

#include "core/base/text.h"

namespace tb {
namespace {

constexpr std::size_t kContext = 3;

std::vector<std::string_view> linesOf(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    lines.push_back(text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1));
    text.remove_prefix(lines.back().size());
  }
  return lines;
}

}  // namespace

std::vector<DiffLine> diffLines(std::string_view before, std::string_view after) {
  dtl::Diff<std::string_view> diff(linesOf(before), linesOf(after));
  diff.compose();
  std::vector<DiffLine> lines;
  for (const auto& [text, change] : diff.getSes().getSequence()) {
    lines.push_back({change.type == dtl::SES_COMMON ? ' ' : change.type == dtl::SES_ADD ? '+' : '-', text});
  }
  // Within a change, what goes comes before what replaces it.
  const auto kept = [](const DiffLine& line) { return line.mark == ' '; };
  for (auto change = lines.begin(); (change = std::find_if_not(change, lines.end(), kept)) != lines.end();) {
    const auto end = std::find_if(change, lines.end(), kept);
    std::stable_partition(change, end, [](const DiffLine& line) { return line.mark == '-'; });
    change = end;
  }
  return lines;
}

std::string unifiedDiff(std::string_view before, std::string_view after, std::string_view fileName) {
  if (before == after) return "";
  const std::vector<DiffLine> lines = diffLines(before, after);
  std::vector<bool> shown(lines.size());
  for (std::size_t i = 0; i < lines.size(); ++i) {
    if (lines[i].mark == ' ') continue;
    for (std::size_t near = i - std::min(i, kContext); near <= i + kContext && near < lines.size(); ++near) {
      shown[near] = true;
    }
  }
  std::string out = fmt::format("--- {0}\n+++ {0}\n", printable(fileName));
  std::size_t oldLine = 0;
  std::size_t newLine = 0;
  for (std::size_t i = 0; i < lines.size(); ++i, ++oldLine, ++newLine) {
    if (!shown[i]) continue;
    std::string hunk;
    std::size_t oldCount = 0;
    std::size_t newCount = 0;
    for (; i < lines.size() && shown[i]; ++i) {
      oldCount += lines[i].mark != '+' ? 1 : 0;
      newCount += lines[i].mark != '-' ? 1 : 0;
      hunk += lines[i].mark + std::string(lines[i].text);
      if (!hunk.ends_with('\n')) hunk += "\n\\ No newline at end of file\n";
    }
    out += fmt::format("@@ -{},{} +{},{} @@\n{}", oldLine + (oldCount > 0 ? 1 : 0), oldCount,
                       newLine + (newCount > 0 ? 1 : 0), newCount, hunk);
    oldLine += oldCount;
    newLine += newCount;
  }
  return out;
}

std::size_t changedLineCount(std::string_view before, std::string_view after) {
  std::size_t count = 0;
  std::size_t replaceable = 0;
  for (const DiffLine& line : diffLines(before, after)) {
    if (line.mark == ' ') {
      replaceable = 0;
    } else if (line.mark == '+' && replaceable > 0) {
      --replaceable;
    } else {
      ++count;
      replaceable += line.mark == '-' ? 1 : 0;
    }
  }
  return count;
}

}  // namespace tb
