#include <fmt/core.h>

#include "app/cli/commands/commands.h"
#include "app/cli/commands/shared_options.h"
#include "app/cli/input/trace_input.h"
#include "app/cli/output/terminal.h"
#include "app/cli/output/trace_output.h"
#include "core/base/text.h"
#include "core/document/json.h"
#include "core/trace/analysis/summary_tables.h"

namespace tb::cli {
namespace {

void printReport(const Trace& trace, const TraceSummary& summary, std::size_t top) {
  printLine(summary.bottleneck.sentence, Emphasis::Strong);
  printLine(fmt::format("{} slices over {} · {}{}", formatExactCount(trace.size()),
                        formatDuration(static_cast<double>(trace.range.length())), counted(trace.steps.size(), "step"),
                        summary.scope.kind == Scope::Kind::Whole ? "" : " · only " + summary.scope.name),
            Emphasis::Muted);
  printLine(trace.devices.empty() ? "No GPU activity." : describeLaunches(summary), Emphasis::Muted);
  for (const SummaryTable& kind : summaryTables()) {
    // These tables are long and seldom needed, so the default report omits them.
    const bool isDetail =
        kind.name == "streams" || kind.name == "steps" || (kind.name == "ranges" && !summary.operators.empty());
    if (isDetail) continue;
    Table table = kind.make(trace, summary);
    for (TableColumn& column : table.columns) {
      if (column.heading == "Name") column.heading = kind.title;
    }
    printSection(table, top);
  }
}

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

}  // namespace

void addTraceSummary(CommandLine& line) {
  CLI::App& trace = *line.root().add_subcommand("trace", "Analyse traces")->require_subcommand(1);

  const auto [summary, ofSummary] =
      line.add(trace, "summary", "A trace's bottleneck, and tables of where its time goes", traceSummary);
  summary.add_option("FILE", ofSummary.input, kTrace)->required();
  std::vector<std::string> tables;
  for (const SummaryTable& table : summaryTables()) tables.emplace_back(table.name);
  addTraceOptions(summary, ofSummary, tables);
}

}  // namespace tb::cli
