#include "app/cli/terminal.h"

#include <array>

#include <fmt/core.h>
#include <unistd.h>

#include "core/base/files.h"
#include "core/base/text.h"

namespace tb::cli {

bool isTerminal(std::FILE* stream) {
  return ::isatty(::fileno(stream)) != 0 && environmentVariable("TERM") != "dumb";
}

std::string styled(std::string_view text, Style style, std::FILE* stream) {
  constexpr std::array kCodes{"0", "1", "2", "1;32", "33", "31"};
  if (style == Style::Plain || !isTerminal(stream) || !environmentVariable("NO_COLOR").empty()) return printable(text);
  return fmt::format("\x1b[{}m{}\x1b[0m", kCodes.at(static_cast<std::size_t>(style)), printable(text));
}

void printRaw(std::string_view text, std::FILE* stream) {
  std::fwrite(text.data(), 1, text.size(), stream);
}

void printLine(std::string_view text, Style style, std::FILE* stream) {
  printRaw(styled(text, style, stream) + "\n", stream);
}

bool confirm(std::string_view question) {
  if (::isatty(STDIN_FILENO) == 0 || ::isatty(STDERR_FILENO) == 0) return false;
  printRaw(styled(question, Style::Warning, stderr) + " [y/N] ", stderr);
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
    const Style style = isError ? Style::Bad : Style::Warning;
    printRaw(fmt::format("{} {} {} {}\n",
                         styled(fmt::format("{}:{}:{}:", file, std::max(1, span.line), std::max(1, span.column)),
                                Style::Strong, stream),
                         styled(isError ? "error:" : "warning:", style, stream), printable(diagnostic.message),
                         styled("[" + diagnostic.code + "]", Style::Muted, stream)),
             stream);
    const auto row = static_cast<std::size_t>(span.line - 1);
    if (row < lines.size() && lines[row].size() <= kLongestLine) {
      const std::size_t width = characterCount(firstLine(text.substr(span.begin, span.end - span.begin)));
      printLine("    " + lines[row], Style::Plain, stream);
      printLine(std::string(static_cast<std::size_t>(span.column) + 3, ' ') +
                    std::string(std::max<std::size_t>(1, width), '^'),
                style, stream);
    }
    if (diagnostic.fix) printLine("    Fix: " + sentence(diagnostic.fix->title), Style::Plain, stream);
  }
}

Table::Table(const std::vector<std::string>& headings) {
  Words plain;
  for (const std::string& heading : headings) {
    rightAligned_.push_back(heading.starts_with('>'));
    plain.push_back(heading.substr(rightAligned_.back() ? 1 : 0));
  }
  addRow(plain, Style::Muted);
}

void Table::addRow(const std::vector<std::string>& cells, Style style) {
  rows_.emplace_back(cells, style);
}

void Table::print() const {
  std::vector<std::size_t> widths(rightAligned_.size());
  for (const auto& row : rows_) {
    for (std::size_t column = 0; column < widths.size(); ++column) {
      widths[column] = std::max(widths[column], characterCount(row.first[column]));
    }
  }
  for (const auto& [cells, style] : rows_) {
    std::string line;
    for (std::size_t column = 0; column < widths.size(); ++column) {
      const std::string padding(widths[column] - characterCount(cells[column]), ' ');
      line += "  " + (rightAligned_[column] ? padding + cells[column] : cells[column] + padding);
    }
    printLine(line.substr(0, line.find_last_not_of(' ') + 1), style);
  }
}

}  // namespace tb::cli
