#include "app/cli/output/trace_output.h"

#include <fmt/core.h>

#include "app/cli/output/output_file.h"
#include "app/cli/output/terminal.h"
#include "core/base/files.h"
#include "core/base/text.h"
#include "core/document/json.h"

namespace tb::cli {

std::string onlyTable(const TraceArguments& arguments, bool onGpu) {
  if (!arguments.table.empty() || (!arguments.csv && arguments.output.empty())) return arguments.table;
  return onGpu ? "kernels" : "operators";
}

void printTraceFindings(const Table& findings, std::size_t top) {
  if (!findings.rows.empty()) printLine();
  for (std::size_t row = 0; row < std::min(top, findings.rows.size()); ++row) {
    const auto cell = [&](std::string_view key) { return cellOf(findings, row, key); };
    const double gain = *cell("gain_us").number;
    printLine(
        fmt::format("  {:<14} {}", gain > 0 ? "up to " + formatDuration(gain) : "no saving", cell("message").text));
    Words details{cell("code").text};
    if (!cell("setting").text.empty()) details.push_back(cell("setting").text);
    if (const auto start = cell("start_us").number)
      details.push_back(fmt::format("see {} at {:.3f} ms", elided(cell("slice").text, 50), *start / 1e6));
    printLine(fmt::format("  {:<14} {}", "", join(details, " · ")), Emphasis::Muted);
  }
  if (findings.rows.size() > top) printLine(fmt::format("  and {} more", findings.rows.size() - top), Emphasis::Muted);
}

void emitTable(const TraceArguments& arguments, const std::string& name, Table table, const Words& notices) {
  const std::size_t top = std::min(table.rows.size(), arguments.top.value_or(table.rows.size()));
  if (!arguments.json && !arguments.csv && arguments.output.empty()) {
    name == "findings" ? printTraceFindings(table, top) : printSection(table, top);
    if (table.rows.empty()) printLine(fmt::format("The table {} has no rows here.", name));
    return;
  }
  table.rows.resize(top);
  if (!arguments.output.empty()) {
    const bool asJson = !arguments.csv && lowered(fs::path(arguments.output).extension().string()) == ".json";
    writeOutput(arguments.output, asJson ? toJson(toValue(table)) : toCsv(table), arguments);
    printLine(fmt::format("Wrote {} to {}.", counted(top, "row"), arguments.output), Emphasis::Plain, stderr);
  } else if (arguments.csv) {
    printRaw(toCsv(table));
  }
  if (arguments.json)
    printRaw(toJson(Value::map({{"ok", true}, {"table", name}, {"rows", toValue(table)}, {"notices", notices}})));
}

}  // namespace tb::cli
