#include "app/cli/trace_commands.h"

#include <CLI/CLI.hpp>

#include "app/cli/command_line.h"
#include "core/analysis/diff_tables.h"
#include "core/analysis/summary_tables.h"

namespace tb::cli {
namespace {

constexpr const char* kTrace =
    "A Chrome trace (plain or gzipped), an Nsight Systems SQLite export, or a folder of ranks";

void addSharedOptions(CLI::App& command, TraceArguments& arguments, const std::vector<std::string>& tables) {
  CLI::Option* step =
      command.add_option("--step", arguments.step, "Only this step: its number, \"median\" or \"all\"")->type_name("N");
  command.add_option("--from", arguments.from, "Only from this time after the first event, such as 1.5ms")
      ->type_name("TIME")
      ->excludes(step);
  command.add_option("--to", arguments.to, "Only until this time")->type_name("TIME")->excludes(step);
  command.add_option("--top", arguments.top, "Rows in each table (default: 15; 5 with --json; all with --table)")
      ->check(CLI::PositiveNumber);
  command.add_option("--table", arguments.table, "Only this table")->check(CLI::IsMember(tables));
  command.add_flag("--csv", arguments.csv, "Print one table as CSV (default: kernels, or operators without a GPU)")
      ->excludes("--json");
  command.add_option("-o,--output", arguments.output, "Write one table to a .csv or .json file")->type_name("FILE");
  command.add_flag("-y,--yes", arguments.yes, "Replace that file, whatever it holds");
}

}  // namespace

void addTraceCommands(CommandLine& line) {
  CLI::App& trace = *line.root().add_subcommand("trace", "Analyse traces")->require_subcommand(1);

  const auto [summary, ofSummary] =
      line.add(trace, "summary", "A trace's bottleneck, and tables of where its time goes", traceSummary);
  summary.add_option("FILE", ofSummary.input, kTrace)->required();
  std::vector<std::string> tables;
  for (const SummaryTable& table : summaryTables()) tables.emplace_back(table.name);
  addSharedOptions(summary, ofSummary, tables);

  const auto [diff, ofDiff] =
      line.add(trace, "diff", "What changed from one trace to another, for each step", traceDiff);
  diff.add_option("BEFORE", ofDiff.input, kTrace)->required();
  diff.add_option("AFTER", ofDiff.second, "Another")->required();
  addSharedOptions(diff, ofDiff, {std::begin(kDiffTables), std::end(kDiffTables)});
  diff.footer("--step, --from and --to also take a value for each trace, such as --step 3,5.");
}

}  // namespace tb::cli
