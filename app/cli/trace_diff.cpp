#include <fmt/core.h>

#include "app/cli/terminal.h"
#include "app/cli/trace_input.h"
#include "app/cli/trace_output.h"
#include "core/analysis/diff_tables.h"
#include "core/base/text.h"
#include "core/document/json.h"

namespace tb::cli {
namespace {

/// Only one trace is in memory at a time.
TraceSummary summaryOf(const TraceArguments& arguments, bool isSecond, Words& notices) {
  const std::string& path = isSecond ? arguments.second : arguments.input;
  const Trace trace = loadTrace(path, path + ": ");
  notices.insert(notices.end(), trace.notices.begin(), trace.notices.end());
  return summarize(trace, chosenScope(trace, arguments, isSecond).value_or(Scope::allSteps(trace)));
}

Value describe(const std::string& path, const TraceSummary& summary) {
  return Value::map({{"file", path}, {"scope", summary.scope.name}, {"bottleneck", summary.bottleneck.sentence}});
}

}  // namespace

int traceDiff(const TraceArguments& arguments) {
  checkOptions(arguments);
  Words notices;
  const TraceSummary before = summaryOf(arguments, false, notices);
  const TraceSummary after = summaryOf(arguments, true, notices);
  const TraceDiff diff = diffOf(before, after);
  for (const std::string& caveat : diff.caveats)
    printLine("warning: " + notices.emplace_back(caveat), Style::Warning, stderr);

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
    printLine(diff.sentence, Style::Strong);
    printLine(fmt::format("Before, over {}. {}", before.scope.name, before.bottleneck.sentence), Style::Muted);
    printLine(fmt::format("After, over {}. {}", after.scope.name, after.bottleneck.sentence), Style::Muted);
    for (const std::string_view kind : kDiffTables) {
      TraceTable table = diffTable(kind, diff);
      if (kind != "classes")
        table.columns.front().heading = kind == "kernels" ? "Kernels" : kind == "operators" ? "Operators" : "Modules";
      printTable(table, arguments.top.value_or(kRowsInReport));
    }
  }
  return 0;
}

}  // namespace tb::cli
