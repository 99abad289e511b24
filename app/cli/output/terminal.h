#pragma once

#include <cstdio>
#include <string>
#include <string_view>
#include <vector>

#include "core/document/diagnostic.h"
#include "core/tables/table.h"

namespace tb::cli {

/// Makes the text safe to print, and colours it if the stream is a terminal and NO_COLOR is unset.
std::string styled(std::string_view text, Emphasis style, std::FILE* stream = stdout);
void printLine(std::string_view text = {}, Emphasis style = Emphasis::Plain, std::FILE* stream = stdout);
void printRaw(std::string_view text, std::FILE* stream = stdout);
bool isTerminal(std::FILE* stream);

/// Asks a yes-or-no question. False without a terminal.
bool confirm(std::string_view question);

/// Prints diagnostics as a compiler would: the position, the message, the line with a marker under it, and the fix.
void printDiagnostics(const Diagnostics& diagnostics, std::string_view file, std::string_view text, std::FILE* stream);

/// Prints the first `top` rows in aligned columns, and then the totals.
void printTable(const Table& table, std::size_t top = -1);
/// Prints a blank line and the table, or nothing if it has no rows.
void printSection(const Table& table, std::size_t top = -1);

}  // namespace tb::cli
