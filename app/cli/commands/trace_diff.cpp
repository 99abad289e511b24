#include <fmt/core.h>

#include "app/cli/commands/commands.h"
#include "app/cli/commands/shared_options.h"
#include "app/cli/input/trace_input.h"
#include "app/cli/output/terminal.h"
#include "app/cli/output/trace_output.h"
#include "core/base/text.h"
#include "core/document/json.h"
#include "core/trace/analysis/diff_tables.h"
#include "core/trace/analysis/memory/memory_tables.h"

namespace tb::cli {
namespace {

/// Loads and summarizes one of the two traces, so that only one is in memory at a time.
std::pair<TraceSummary, Table> summaryAndMemoryOf(const TraceArguments& arguments, bool isSecond, Words& notices) {
  const std::string& path = isSecond ? arguments.second : arguments.input;
  const Trace trace = loadTrace(path, path + ": ");
  notices.insert(notices.end(), trace.notices.begin(), trace.notices.end());
  const Scope scope = chosenScope(trace, arguments, isSecond).value_or(Scope::allSteps(trace));
  const bool showsMemory = arguments.table.empty() || arguments.table == "memory";
  return {summarize(trace, scope), showsMemory ? memoryTable(trace, scope) : Table()};
}

Value describe(const std::string& path, const TraceSummary& summary) {
  return Value::map({{"file", path}, {"scope", summary.scope.name}, {"bottleneck", summary.bottleneck.sentence}});
}

int traceDiff(const TraceArguments& arguments) {
  checkOptions(arguments);
  Words notices;
  const auto [before, heldBefore] = summaryAndMemoryOf(arguments, false, notices);
  const auto [after, heldAfter] = summaryAndMemoryOf(arguments, true, notices);
  const Table memory = memoryDiffTable(heldBefore, heldAfter);
  const TraceDiff diff = diffOf(before, after);
  for (const std::string& caveat : diff.caveats)
    printLine("warning: " + notices.emplace_back(caveat), Emphasis::Warning, stderr);

  if (const std::string name = onlyTable(arguments, diff.onGpu()); !name.empty()) {
    emitTable(arguments, name, name == "memory" ? memory : diffTable(name, diff), notices);
  } else if (arguments.json) {
    Value::Map entries = toValue(diff, arguments.top.value_or(kRowsInJson)).entries();
    entries.insert(
        entries.begin(),
        {{"ok", true}, {"before", describe(arguments.input, before)}, {"after", describe(arguments.second, after)}});
    entries.emplace_back("memory", toValue(memory));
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
    printSection(memory, memory.rows.size());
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
  Words tables(std::begin(kDiffTables), std::end(kDiffTables));
  tables.emplace_back("memory");
  addTraceOptions(diff, ofDiff, tables);
  diff.footer("--step, --from and --to also take a value for each trace, such as --step 3,5.");
}

}  // namespace tb::cli
