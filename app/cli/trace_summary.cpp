#include <fmt/core.h>

#include "app/cli/terminal.h"
#include "app/cli/trace_input.h"
#include "app/cli/trace_output.h"
#include "core/analysis/summary_tables.h"
#include "core/base/text.h"
#include "core/document/json.h"

namespace tb::cli {
namespace {

void printReport(const Trace& trace, const TraceSummary& summary, std::size_t top) {
  printLine(summary.bottleneck.sentence, Style::Strong);
  printLine(fmt::format("{} slices over {} · {}{}", formatExactCount(trace.size()),
                        formatDuration(static_cast<double>(trace.range.length())), counted(trace.steps.size(), "step"),
                        summary.scope.kind == Scope::Kind::Whole ? "" : " · only " + summary.scope.name),
            Style::Muted);
  printLine(trace.devices.empty() ? "No GPU activity." : describeLaunches(summary), Style::Muted);
  for (const SummaryTable& kind : summaryTables()) {
    // These are long and seldom the answer, so they wait to be asked for.
    const bool isDetail =
        kind.name == "streams" || kind.name == "steps" || (kind.name == "ranges" && !summary.operators.empty());
    if (isDetail) continue;
    TraceTable table = kind.make(trace, summary);
    for (TableColumn& column : table.columns) {
      if (column.heading == "Name") column.heading = kind.title;
    }
    printTable(table, top);
  }
}

}  // namespace

int traceSummary(const TraceArguments& arguments) {
  checkOptions(arguments);
  const Trace trace = loadTrace(arguments.input);
  const TraceSummary summary = summarize(trace, chosenScope(trace, arguments).value_or(Scope::whole(trace)));
  if (const std::string name = onlyTable(arguments, !trace.devices.empty()); !name.empty()) {
    emitTable(arguments, name, summaryTable(name, trace, summary), trace.notices);
  } else if (arguments.json) {
    Value::Map entries = toValue(trace, summary, arguments.top.value_or(kRowsInJson)).entries();
    entries.emplace(entries.begin(), "ok", true);
    printRaw(toJson(entries));
  } else {
    printReport(trace, summary, arguments.top.value_or(kRowsInReport));
  }
  return 0;
}

}  // namespace tb::cli
