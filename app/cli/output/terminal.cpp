#include "app/cli/output/terminal.h"

#include <array>

#include <fmt/core.h>
#include <unistd.h>

#include "core/base/files.h"
#include "core/base/text.h"

namespace tb::cli {

bool isTerminal(std::FILE* stream) {
  return ::isatty(::fileno(stream)) != 0 && environmentVariable("TERM") != "dumb";
}

std::string styled(std::string_view text, Emphasis style, std::FILE* stream) {
  constexpr std::array kCodes{"0", "1", "2", "1;32", "33", "31"};
  if (style == Emphasis::Plain || !isTerminal(stream) || !environmentVariable("NO_COLOR").empty())
    return printable(text);
  return fmt::format("\x1b[{}m{}\x1b[0m", kCodes.at(static_cast<std::size_t>(style)), printable(text));
}

void printRaw(std::string_view text, std::FILE* stream) {
  std::fwrite(text.data(), 1, text.size(), stream);
}

void printLine(std::string_view text, Emphasis style, std::FILE* stream) {
  printRaw(styled(text, style, stream) + "\n", stream);
}

bool confirm(std::string_view question) {
  if (::isatty(STDIN_FILENO) == 0 || ::isatty(STDERR_FILENO) == 0) return false;
  printRaw(styled(question, Emphasis::Warning, stderr) + " [y/N] ", stderr);
  std::array<char, 64> answer{};
  return std::fgets(answer.data(), answer.size(), stdin) != nullptr &&
         contains(Words{"y", "yes"}, lowered(trimmed(answer.data())));
}

void printDiagnostics(const Diagnostics& diagnostics, std::string_view file, std::string_view text, std::FILE* stream) {
  constexpr std::size_t kLongestLine = 160;
  const Words lines = split(text, '\n');
  for (const Diagnostic& diagnostic : diagnostics) {
    const Span& span = diagnostic.span;
    const bool isError = diagnostic.severity == Severity::Error;
    const Emphasis style = isError ? Emphasis::Bad : Emphasis::Warning;
    printRaw(fmt::format("{} {} {} {}\n",
                         styled(fmt::format("{}:{}:{}:", file, std::max(1, span.line), std::max(1, span.column)),
                                Emphasis::Strong, stream),
                         styled(isError ? "error:" : "warning:", style, stream), printable(diagnostic.message),
                         styled("[" + diagnostic.code + "]", Emphasis::Muted, stream)),
             stream);
    const auto row = static_cast<std::size_t>(span.line - 1);
    if (row < lines.size() && lines[row].size() <= kLongestLine) {
      const std::size_t width = characterCount(firstLine(text.substr(span.begin, span.end - span.begin)));
      printLine("    " + lines[row], Emphasis::Plain, stream);
      printLine(std::string(static_cast<std::size_t>(span.column) + 3, ' ') +
                    std::string(std::max<std::size_t>(1, width), '^'),
                style, stream);
    }
    if (diagnostic.fix) printLine("    Fix: " + sentence(diagnostic.fix->title), Emphasis::Plain, stream);
  }
}

void printTable(const Table& table, std::size_t top) {
  constexpr std::size_t kLongestName = 60;
  const CellFormat format(table);
  std::vector<std::pair<Words, Emphasis>> lines{{{}, Emphasis::Muted}};
  for (const TableColumn& column : table.columns) lines[0].first.push_back(column.heading);
  const auto add = [&](const TableRow& row, Emphasis emphasis) {
    Words& cells = lines.emplace_back(Words(), emphasis).first;
    for (const TableColumn& column : table.columns) {
      const std::string text = format(row, cells.size());
      cells.push_back(column.key.empty() ? text : elided(text, kLongestName));  // an export has it whole
    }
  };
  for (std::size_t row = 0; row < std::min(top, table.rows.size()); ++row)
    add(table.rows[row], table.rows[row].emphasis);
  if (table.rows.size() > top) {
    const auto first = std::ranges::find_if(table.columns, &TableColumn::isShown) - table.columns.begin();
    *(lines.emplace_back(Words(table.columns.size()), Emphasis::Muted).first.begin() + first) =
        fmt::format("and {} more", table.rows.size() - top);
  }
  if (table.totals) add(*table.totals, Emphasis::Strong);

  std::vector<std::size_t> widths(table.columns.size());
  for (const auto& line : lines) {
    for (std::size_t column = 0; column < widths.size(); ++column)
      widths[column] = std::max(widths[column], characterCount(line.first[column]));
  }
  for (const auto& [cells, emphasis] : lines) {
    std::string line;
    for (std::size_t column = 0; column < widths.size(); ++column) {
      if (!table.columns[column].isShown()) continue;
      const std::string padding(widths[column] - characterCount(cells[column]), ' ');
      line += "  " + (table.columns[column].alignsRight() ? padding + cells[column] : cells[column] + padding);
    }
    printLine(line.substr(0, line.find_last_not_of(' ') + 1), emphasis);
  }
}

void printSection(const Table& table, std::size_t top) {
  if (table.rows.empty()) return;
  printLine();
  printTable(table, top);
}

}  // namespace tb::cli
