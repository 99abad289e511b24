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

void emitTable(const TraceArguments& arguments, const std::string& name, Table table, const Words& notices) {
  const std::size_t top = std::min(table.rows.size(), arguments.top.value_or(table.rows.size()));
  if (!arguments.json && !arguments.csv && arguments.output.empty()) {
    printSection(table, top);
    if (table.rows.empty()) printLine("There are no " + name + " here.");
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
