#include <fmt/core.h>

#include "app/cli/progress_line.h"
#include "app/cli/terminal.h"
#include "app/cli/trace_commands.h"
#include "core/analysis/summary.h"
#include "core/base/units.h"
#include "core/document/json.h"
#include "core/import/read_trace.h"

namespace tb::cli {
namespace {

std::string duration(Nanoseconds time) {
  return formatDuration(static_cast<double>(time));
}

Trace load(const std::string& path) {
  if (!isTerminal(stderr)) return readTrace(path);
  ProgressLine progress;
  int shown = 0;
  return readTrace(path, {}, [&](double share) {
    const int percent = static_cast<int>(share * 100);
    if (std::exchange(shown, percent) != percent) progress.show({"", "reading", percent, 100});
  });
}

void printTotals(const char* what, const char* measure, const std::vector<Total>& totals, std::size_t top) {
  if (totals.empty()) return;
  double sum = 0;
  for (const Total& total : totals) sum += static_cast<double>(total.self);
  Scale scale = durationScale(static_cast<double>(totals.front().self));
  scale.decimals += scale.divisor > 1 ? 1 : 0;  // for the smaller rows
  Table table({what, "Class", ">Calls", measure, ">Share", ">Median"});
  for (std::size_t row = 0; row < std::min(top, totals.size()); ++row) {
    const Total& total = totals[row];
    const auto self = static_cast<double>(total.self);
    table.addRow({elided(total.shortName, 64), std::string(nameOf(total.work)), formatExactCount(total.count),
                  scale(self), fmt::format("{:.1f}%", 100 * self / std::max(sum, 1.0)), duration(total.median)});
  }
  printLine();
  table.print();
  if (totals.size() > top) printLine(fmt::format("  and {} more", totals.size() - top), Style::Muted);
}

}  // namespace

int traceSummary(const TraceArguments& arguments) {
  const Trace trace = load(arguments.input);
  const TraceSummary summary = summarize(trace);
  for (const std::string& notice : trace.notices) printLine("warning: " + notice, Style::Warning, stderr);
  if (arguments.json) {
    Value::Map entries = toValue(trace, summary, arguments.top.value_or(5)).entries();
    entries.emplace(entries.begin(), "ok", true);
    printRaw(toJson(entries));
    return 0;
  }
  printLine(fmt::format("{} slices over {} · {}", formatExactCount(trace.size()), duration(trace.range.length()),
                        counted(trace.steps.size(), "step")),
            Style::Strong);
  if (summary.busyByDevice.empty()) printLine("No GPU activity.");
  for (const auto& [device, busy] : summary.busyByDevice) {
    printLine(
        fmt::format("GPU {} is busy for {} of {} ({:.1f}%).", device, duration(busy), duration(summary.gpuSpan),
                    100 * static_cast<double>(busy) / static_cast<double>(std::max<Nanoseconds>(1, summary.gpuSpan))));
  }
  printTotals("Kernel", ">Total", summary.kernels, arguments.top.value_or(15));
  printTotals("Operator", ">Self", summary.operators, arguments.top.value_or(15));
  return 0;
}

}  // namespace tb::cli
