#include "core/trace/analysis/totals_table.h"

#include "core/base/text.h"
#include "core/trace/analysis/distinct_names.h"

namespace tb {

Table totalsTable(const Trace& trace, const Scope& scope, const std::vector<Total>& totals, SliceKind kind) {
  using enum TableColumn::Unit;
  const bool isWork = kind == SliceKind::Kernel;
  const bool withGpu = !isWork && !trace.devices.empty();
  const bool classed = isWork || kind == SliceKind::Operator;
  const bool stepped = scope.kind == Scope::Kind::Steps && scope.stepCount() > 1;
  Table table{{{"name", ""},
               {"short_name", "Name"},
               {"class", classed ? "Class" : "", Class},
               {"count", stepped ? "" : "Calls", Count},
               {"total_us", "Total", Time},
               {"self_us", isWork ? "" : "Self", Time},
               {"median_us", "Median", Time}},
              {}};
  if (stepped) table.columns.insert(table.columns.begin() + 4, {"count_per_step", "Calls a step", Count});
  if (withGpu)
    table.columns.insert(table.columns.end(), {{"gpu_total_us", "GPU total", Time}, {"gpu_self_us", "GPU self", Time}});
  const bool byGpu = std::ranges::any_of(totals, [](const Total& total) { return total.gpuSelf > 0; });
  table.columns.push_back({"share", isWork ? "Share" : byGpu ? "" : "Share of self", Share});
  if (withGpu) table.columns.push_back({"gpu_share", byGpu ? "Share of GPU self" : "", Share});
  double all = 0;
  double allOnGpu = 0;
  for (const Total& total : totals) {
    all += static_cast<double>(total.self);
    allOnGpu += static_cast<double>(total.gpuSelf);
  }
  const Words distinct = isWork ? distinctShortNames(totals) : Words();
  table.rows.reserve(totals.size());
  for (const Total& total : totals) {
    const auto ifRun = [&](Nanoseconds time) { return total.count > 0 ? TableCell(time) : TableCell(); };
    TableRow row{{total.name, isWork ? distinct[table.rows.size()] : total.shortName, std::string(nameOf(total.work)),
                  total.count, ifRun(total.total), ifRun(total.self), ifRun(total.median)},
                 total.work,
                 total.longest};
    if (stepped) row.cells.insert(row.cells.begin() + 4, static_cast<double>(total.count) / scope.stepCount());
    if (withGpu) row.cells.insert(row.cells.end(), {total.gpuTotal, total.gpuSelf});
    row.cells.push_back(TableCell::ratio(static_cast<double>(total.self), all));
    if (withGpu) row.cells.push_back(TableCell::ratio(static_cast<double>(total.gpuSelf), allOnGpu));
    table.rows.push_back(std::move(row));
  }
  return table;
}

}  // namespace tb
