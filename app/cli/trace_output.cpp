#include "app/cli/trace_output.h"

#include <fmt/core.h>

#include "app/cli/output_file.h"
#include "app/cli/terminal.h"
#include "core/base/files.h"
#include "core/base/text.h"
#include "core/document/json.h"

namespace tb::cli {

void printTable(const TraceTable& table, std::size_t top) {
  constexpr std::size_t kLongestName = 60;
  if (table.rows.empty()) return;
  const CellFormat format(table);
  std::vector<std::size_t> shown;
  Words headings;
  for (std::size_t index = 0; index < table.columns.size(); ++index) {
    const TableColumn& column = table.columns[index];
    if (column.heading.empty()) continue;
    shown.push_back(index);
    headings.push_back((column.isNumeric() ? ">" : "") + column.heading);
  }
  Table text(headings);
  const auto add = [&](const TableRow& row, Style style) {
    Words cells;
    for (const std::size_t column : shown) cells.push_back(elided(format(row, column), kLongestName));
    text.addRow(cells, style);
  };
  for (std::size_t row = 0; row < std::min(top, table.rows.size()); ++row) add(table.rows[row], Style::Plain);
  if (table.rows.size() > top) {
    Words cells(shown.size());
    cells.front() = fmt::format("and {} more", table.rows.size() - top);
    text.addRow(cells, Style::Muted);
  }
  if (table.totals) add(*table.totals, Style::Strong);
  printLine();
  text.print();
}

std::string onlyTable(const TraceArguments& arguments, bool onGpu) {
  if (!arguments.table.empty() || (!arguments.csv && arguments.output.empty())) return arguments.table;
  return onGpu ? "kernels" : "operators";
}

void emitTable(const TraceArguments& arguments, const std::string& name, TraceTable table, const Words& notices) {
  const std::size_t top = std::min(table.rows.size(), arguments.top.value_or(table.rows.size()));
  if (!arguments.json && !arguments.csv && arguments.output.empty()) {
    printTable(table, top);
    if (table.rows.empty()) printLine("There are no " + name + " here.");
    return;
  }
  table.rows.resize(top);
  if (!arguments.output.empty()) {
    const bool asJson = !arguments.csv && lowered(fs::path(arguments.output).extension().string()) == ".json";
    writeOutput(arguments.output, asJson ? toJson(toValue(table)) : toCsv(table), arguments);
    printLine(fmt::format("Wrote {} to {}.", counted(top, "row"), arguments.output), Style::Plain, stderr);
  } else if (arguments.csv) {
    printRaw(toCsv(table));
  }
  if (arguments.json)
    printRaw(toJson(Value::map({{"ok", true}, {"table", name}, {"rows", toValue(table)}, {"notices", notices}})));
}

}  // namespace tb::cli
