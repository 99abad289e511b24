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

constexpr std::size_t kFindingsInReport = 8;

void printReport(const Trace& trace, const TraceSummary& summary, std::size_t top) {
  printLine(summary.bottleneck.sentence, Emphasis::Strong);
  printLine(fmt::format("{} slices over {} · {}{}", formatExactCount(trace.size()),
                        formatDuration(static_cast<double>(trace.range.length())), counted(trace.steps.size(), "step"),
                        summary.scope.kind == Scope::Kind::Whole ? "" : " · only " + summary.scope.name),
            Emphasis::Muted);
  printLine(trace.devices.empty() ? "No GPU activity." : describeLaunches(summary), Emphasis::Muted);
  printTraceFindings(summaryTable("findings", trace, summary), std::min(top, kFindingsInReport));
  // The other tables are long, or take time to work out.
  for (const std::string name :
       {"classes", "kernels", "operators", "modules", "ranges", "gpus", "launches", "syncs", "ranks", "memory"}) {
    if ((name == "ranges" || name == "memory") && !summary.operators.empty()) continue;
    Table table = summaryTable(name, trace, summary);
    for (TableColumn& column : table.columns) {
      if (column.heading == "Name")
        column.heading = std::ranges::find(summaryTables(), name, &SummaryTable::name)->title;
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
  summary.add_option("--at", ofSummary.at, "With --table memory: what is alive at this time, and not at the peak")
      ->type_name("TIME")
      ->needs("--table")
      ->excludes("--step", "--from", "--to", "--range");
}

}  // namespace tb::cli
