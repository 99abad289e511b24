#include <fmt/core.h>

#include "app/cli/commands/commands.h"
#include "app/cli/commands/shared_options.h"
#include "app/cli/input/trace_input.h"
#include "app/cli/output/terminal.h"
#include "app/cli/output/trace_output.h"
#include "core/base/text.h"
#include "core/document/json.h"
#include "core/trace/analysis/diff_tables.h"

namespace tb::cli {
namespace {

/// Loads and summarizes one of the two traces, so that only one is in memory at a time.
TraceSummary summaryOf(const TraceArguments& arguments, bool isSecond, Words& notices) {
  const std::string& path = isSecond ? arguments.second : arguments.input;
  const Trace trace = loadTrace(path, path + ": ");
  notices.insert(notices.end(), trace.notices.begin(), trace.notices.end());
  return summarize(trace, chosenScope(trace, arguments, isSecond).value_or(Scope::allSteps(trace)));
}

Value describe(const std::string& path, const TraceSummary& summary) {
  return Value::map({{"file", path}, {"scope", summary.scope.name}, {"bottleneck", summary.bottleneck.sentence}});
}

int traceDiff(const TraceArguments& arguments) {
  checkOptions(arguments);
  Words notices;
  const TraceSummary before = summaryOf(arguments, false, notices);
  const TraceSummary after = summaryOf(arguments, true, notices);
  const TraceDiff diff = diffOf(before, after);
  for (const std::string& caveat : diff.caveats)
    printLine("warning: " + notices.emplace_back(caveat), Emphasis::Warning, stderr);

  if (const std::string name = onlyTable(arguments, diff.onGpu()); !name.empty()) {
    emitTable(arguments, name, diffTable(name, diff), notices);
  } else if (arguments.json) {
    Value::Map entries = toValue(diff, arguments.top.value_or(kRowsInJson)).entries();
    entries.insert(
        entries.begin(),
        {{"ok", true}, {"before", describe(arguments.input, before)}, {"after", describe(arguments.second, after)}});
    entries.emplace_back("notices", notices);
    printRaw(toJson(entries));
  } else {
    printLine(diff.sentence, Emphasis::Strong);
    printLine(fmt::format("Before, over {}. {}", before.scope.name, before.bottleneck.sentence), Emphasis::Muted);
    printLine(fmt::format("After, over {}. {}", after.scope.name, after.bottleneck.sentence), Emphasis::Muted);
    for (const std::string_view kind : kDiffTables) {
      Table table = diffTable(kind, diff);
      if (kind != "classes")
        table.columns.front().heading = kind == "kernels" ? "Kernels" : kind == "operators" ? "Operators" : "Modules";
      printSection(table, arguments.top.value_or(kRowsInReport));
    }
  }
  return 0;
}

}  // namespace

void addTraceDiff(CommandLine& line) {
  CLI::App& trace = *line.root().get_subcommand("trace");
  const auto [diff, ofDiff] =
      line.add(trace, "diff", "What changed from one trace to another, for each step", traceDiff);
  diff.add_option("BEFORE", ofDiff.input, kTrace)->required();
  diff.add_option("AFTER", ofDiff.second, "Another")->required();
  addTraceOptions(diff, ofDiff, {std::begin(kDiffTables), std::end(kDiffTables)});
  diff.footer("--step, --from and --to also take a value for each trace, such as --step 3,5.");
}

}  // namespace tb::cli
