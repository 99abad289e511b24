#pragma once

#include <cstdio>
#include <string>
#include <string_view>
#include <vector>

#include "core/document/diagnostic.h"

namespace tb::cli {

enum class Style { Plain, Strong, Muted, Good, Warning, Bad };

/// Makes the text safe to print, and colours it if the stream is a terminal and NO_COLOR is unset.
std::string styled(std::string_view text, Style style, std::FILE* stream = stdout);
void printLine(std::string_view text = {}, Style style = Style::Plain, std::FILE* stream = stdout);
void printRaw(std::string_view text, std::FILE* stream = stdout);
bool isTerminal(std::FILE* stream);

/// False unless someone is there to answer yes.
bool confirm(std::string_view question);

/// As a compiler would: the place, the message, the line with a marker under it, and the fix.
void printDiagnostics(const Diagnostics& diagnostics, std::string_view file, std::string_view text, std::FILE* stream);

class Table {
 public:
  /// A heading that starts with ">" is that of a right-aligned column.
  explicit Table(const std::vector<std::string>& headings);
  void addRow(const std::vector<std::string>& cells, Style style = Style::Plain);
  void print() const;

 private:
  std::vector<bool> rightAligned_;
  std::vector<std::pair<std::vector<std::string>, Style>> rows_;
};

}  // namespace tb::cli
