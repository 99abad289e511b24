#include "core/document/diff.h"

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

using Lines = std::vector<std::string_view>;

/// Myers's shortest edit script, from its end to its start. Nothing if it would be longer than any edit of ours.
/// Debian's dtl 1.20 would do this, but clang 22 refuses its header.
std::optional<std::vector<DiffLine>> reversedScript(const Lines& before, const Lines& after) {
  constexpr std::ptrdiff_t kMaxChanges = 2000;  // the search keeps their square in memory
  // reach[d][i]: how many old lines d changes can get past, if i of them are removals.
  std::vector<std::vector<std::ptrdiff_t>> reach;
  const auto comesByAdding = [&](std::ptrdiff_t d, std::ptrdiff_t i) {
    return i == 0 || (i < d && reach[d - 1][i - 1] < reach[d - 1][i]);
  };
  const auto startOf = [&](std::ptrdiff_t d, std::ptrdiff_t i) {
    return d == 0 ? 0 : comesByAdding(d, i) ? reach[d - 1][i] : reach[d - 1][i - 1] + 1;
  };
  const auto walkBack = [&](std::ptrdiff_t d, std::ptrdiff_t i) {
    std::vector<DiffLine> script;
    for (; d >= 0; --d) {
      const std::ptrdiff_t start = startOf(d, i);
      for (std::ptrdiff_t x = reach[d][i]; x > start; --x) script.push_back({' ', before[x - 1]});
      if (d == 0) break;
      const bool adds = comesByAdding(d, i);
      script.push_back(adds ? DiffLine{'+', after[start + d - 2 * i - 1]} : DiffLine{'-', before[start - 1]});
      i -= adds ? 0 : 1;
    }
    return script;
  };
  for (std::ptrdiff_t d = 0; d <= kMaxChanges; ++d) {
    reach.emplace_back(d + 1);
    for (std::ptrdiff_t i = 0; i <= d; ++i) {
      std::ptrdiff_t x = startOf(d, i);
      std::ptrdiff_t y = x + d - 2 * i;
      for (; x < std::ssize(before) && y < std::ssize(after) && before[x] == after[y]; ++y) ++x;
      reach[d][i] = x;
      if (x == std::ssize(before) && y == std::ssize(after)) return walkBack(d, i);
    }
  }
  return std::nullopt;
}

}  // namespace

std::vector<DiffLine> diffLines(std::string_view before, std::string_view after) {
  std::vector<DiffLine> lines;
  if (const auto script = reversedScript(linesOf(before), linesOf(after))) {
    lines.assign(script->rbegin(), script->rend());
  } else {
    for (const std::string_view line : linesOf(before)) lines.push_back({'-', line});
    for (const std::string_view line : linesOf(after)) lines.push_back({'+', line});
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
