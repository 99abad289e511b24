#include "core/trace/analysis/summary_tables.h"

#include <algorithm>

#include "core/base/text.h"
#include "core/trace/analysis/findings/trace_findings.h"
#include "core/trace/analysis/grouping/group_tables.h"
#include "core/trace/analysis/grouping/stack_table.h"
#include "core/trace/analysis/memory/allocations.h"
#include "core/trace/analysis/memory/memory_tables.h"
#include "core/trace/analysis/noted_facts.h"
#include "core/trace/analysis/roofline/roofline_tables.h"
#include "core/trace/analysis/totals_table.h"

namespace tb {
namespace {

using enum TableColumn::Unit;

template <std::vector<Total> TraceSummary::* Totals, SliceKind Kind>
Table totalsOf(const Trace& trace, const TraceSummary& summary) {
  return totalsTable(trace, summary.scope, summary.*Totals, Kind);
}

Table classTable(const Trace& /*trace*/, const TraceSummary& summary) {
  const TimeSplit& split = summary.typical.split;
  const bool stepped = summary.typical.scope.kind == Scope::Kind::Steps;
  Table table{{{"class", "Class", Class},
               {"count", "Calls", Count},
               {"total_us", split.onGpu ? "Total" : "Self", Time},
               {"exclusive_us", stepped ? "Part of a step" : "Part of the time", Time},
               {"share", "Share", Share}},
              {}};
  std::array<Total, kWorkClasses> sums;
  for (const Total& total : summary.classes) sums[static_cast<std::size_t>(total.work)] = total;
  for (std::size_t index = 0; index < kWorkClasses; ++index) {
    const auto work = static_cast<WorkClass>(index);
    if (sums[index].count == 0 && split[work] == 0) continue;
    table.rows.push_back({{std::string(nameOf(work)), sums[index].count, sums[index].self, split[work],
                           TableCell::ratio(split[work], split.total())},
                          work,
                          sums[index].longest});
  }
  if (table.rows.empty()) return table;
  table.rows.push_back(
      {{std::string(split.idleName()), {}, {}, split.idle, TableCell::ratio(split.idle, split.total())}});
  std::ranges::stable_sort(table.rows, std::greater(), [](const TableRow& row) { return *row.cells[3].number; });
  return table;
}

Table deviceTable(const Trace& trace, const TraceSummary& summary) {
  Table table{{{"device", "GPU"},
               {"span_us", "Span", Time},
               {"busy_us", "", Time},
               {"compute_us", "Compute", Time},
               {"non_compute_us", "", Time},
               {"communication_us", "Communication", Time},
               {"exposed_communication_us", "", Time},
               {"communication_overlap", "Overlapped", Share},
               {"copy_us", "Copy", Time},
               {"exposed_copy_us", "", Time},
               {"idle_us", "Idle", Time},
               {"host_wait_us", "Host wait", Time},
               {"kernel_wait_us", "Kernel wait", Time},
               {"other_wait_us", "Other wait", Time}},
              {}};
  for (std::size_t index = 0; index < summary.devices.size(); ++index) {
    const GpuTime& time = summary.devices[index].time;
    table.rows.push_back({{trace.devices[index].key, time.span, time.busy(), time.compute, time.busy() - time.compute,
                           time.communication, time.exposedCommunication, time.overlap(), time.copy, time.exposedCopy,
                           time.idle.total(), time.idle.hostWait, time.idle.kernelWait, time.idle.other}});
  }
  return table;
}

Table streamTable(const Trace& trace, const TraceSummary& summary) {
  Table table{{{"stream", "Stream"},
               {"device", "GPU"},
               {"count", "Activities", Count},
               {"host_wait_us", "Host wait", Time},
               {"kernel_wait_us", "Kernel wait", Time},
               {"other_wait_us", "Other wait", Time}},
              {}};
  for (std::size_t index = 0; index < summary.devices.size(); ++index) {
    for (const auto& [track, count, idle] : summary.devices[index].streams) {
      table.rows.push_back({{trace.tracks[track].threadName, trace.devices[index].key, count, idle.hostWait,
                             idle.kernelWait, idle.other},
                            {},
                            trace.tracks[track].slices.first});
    }
  }
  return table;
}

TableRow launchRow(const LaunchTotal& total) {
  const auto ifAny = [&](Nanoseconds time) { return total.count > 0 ? TableCell(time) : TableCell(); };
  return {{total.call, total.count, total.activities, total.hostTime, total.gpuTime, total.delay,
           ifAny(total.medianDelay), ifAny(total.longestDelay)},
          {},
          total.mostDelayed};
}

Table launchTable(const Trace& /*trace*/, const TraceSummary& summary) {
  Table table{{{"call", "Launched by"},
               {"count", "Calls", Count},
               {"activities", "Activities", Count},
               {"cpu_us", "Host time", Time},
               {"gpu_us", "GPU time", Time},
               {"delay_us", "", Time},
               {"median_delay_us", "Median delay", Time},
               {"max_delay_us", "Longest delay", Time}},
              {}};
  for (const LaunchTotal& total : summary.launches.byCall) table.rows.push_back(launchRow(total));
  if (table.rows.size() > 1) table.totals = launchRow(summary.launches.all);
  return table;
}

Table syncTable(const Trace& trace, const TraceSummary& summary) {
  Table table{{{"call", "Host sync"},
               {"operator", "In operator"},
               {"count", "Calls", Count},
               {"total_us", "Total", Time},
               {"max_us", "Longest", Time}},
              {}};
  for (const HostSync& sync : summary.syncs) {
    table.rows.push_back(
        {{sync.call, sync.operation, sync.count, sync.total, trace.duration(sync.longest)}, {}, sync.longest});
  }
  return table;
}

Table stepTable(const Trace& trace, const TraceSummary& summary) {
  Table table{{{"name", "Step"}, {"start_us", "Start", Time}, {"host_us", "On the host", Time}}, {}};
  if (!trace.devices.empty())
    table.columns.insert(table.columns.end(), {{"gpu_span_us", "On the GPU", Time},
                                               {"gpu_busy_us", "GPU busy", Time},
                                               {"gpu_busy_share", "Busy share", Share}});
  for (std::size_t index = 0; index < trace.steps.size(); ++index) {
    const Step& step = trace.steps[index];
    if (!summary.scope.includesHostTime(step.range.begin)) continue;
    TableRow row{{step.name, step.range.begin, step.range.length()}};
    row.step = index;
    const auto busy = static_cast<double>(summary.busyByStep[index]);
    if (!trace.devices.empty())
      row.cells.insert(row.cells.end(),
                       {step.onGpu.length(), busy, TableCell::ratio(busy, static_cast<double>(step.onGpu.length()))});
    table.rows.push_back(std::move(row));
  }
  return table;
}

Table rankTable(const Trace& trace, const TraceSummary& summary) {
  Table table{{{"name", "Slowest first"},
               {"rank", "", Count},
               {"compute_us", "Compute", Time},
               {"communication_us", "Communication", Time}},
              {}};
  for (const RankLoad& load : summary.ranks)
    table.rows.push_back({{load.name, load.rank ? TableCell(*load.rank) : TableCell(), load.work,
                           trace.devices.empty() ? TableCell() : load.communication}});
  return table;
}

template <auto List>
bool hasAny(const Trace& /*trace*/, const TraceSummary& summary) {
  return !(summary.*List).empty();
}

bool hasWork(const Trace& /*trace*/, const TraceSummary& summary) {
  return !summary.devices.empty() || !summary.operators.empty();
}

template <Table (*Make)(const Trace&, const Scope&)>
Table inScope(const Trace& trace, const TraceSummary& summary) {
  return Make(trace, summary.scope);
}

bool hasModuleTypes(const Trace& trace, const TraceSummary& /*summary*/) {
  return hasNote(trace, "module") ||
         std::ranges::any_of(trace.labels, [&](const Label& label) { return !moduleTypeOf(trace, label).empty(); });
}

bool hasFunctions(const Trace& trace, const TraceSummary& /*summary*/) {
  return hasNote(trace, "module") ||
         std::ranges::find(trace.tracks, SliceKind::Python, &Track::kind) != trace.tracks.end();
}

bool hasGeneratedCode(const Trace& trace, const TraceSummary& /*summary*/) {
  return hasNote(trace, "kernel");
}

bool hasMemory(const Trace& trace, const TraceSummary& /*summary*/) {
  return fullestMemory(trace) != nullptr;
}

bool hasCollectives(const Trace& trace, const TraceSummary& summary) {
  return !trace.devices.empty() && std::ranges::count(summary.classes, WorkClass::Collective, &Total::work) > 0;
}

using Summary = TraceSummary;
constexpr auto kHasOperators = hasAny<&Summary::operators>;
constexpr auto kHasGpus = hasAny<&Summary::devices>;
constexpr SummaryTable kTables[] = {
    {"findings", "Findings", "", findingTable, hasWork},
    {"classes", "Classes", "", classTable, hasWork},
    {"kernels", "Kernels", "", totalsOf<&Summary::kernels, SliceKind::Kernel>, kHasGpus},
    {"operators", "Operators", "By name", totalsOf<&Summary::operators, SliceKind::Operator>, kHasOperators},
    {"shapes", "Operators", "By shape", inScope<shapeTable>, kHasOperators},
    {"functions", "Operators", "By function", inScope<functionTable>, hasFunctions},
    {"stacks", "Operators", "Flame graph", inScope<stackTable>, kHasOperators},
    {"generated_code", "Operators", "Generated code", generatedCodeTable, hasGeneratedCode},
    {"modules", "Modules", "By name", totalsOf<&Summary::modules, SliceKind::Module>, hasAny<&Summary::modules>},
    {"module_types", "Modules", "By type", inScope<moduleTypeTable>, hasModuleTypes},
    {"module_tree", "Modules", "Tree", inScope<moduleTreeTable>, hasAny<&Summary::modules>},
    {"ranges", "Ranges", "", totalsOf<&Summary::ranges, SliceKind::Annotation>, hasAny<&Summary::ranges>},
    {"roofline", "Roofline", "", inScope<rooflineTable>, kHasOperators},
    {"memory", "Memory", "Alive", inScope<memoryTable>, hasMemory},
    {"memory_over_time", "Memory", "Over time", inScope<memoryOverTimeTable>, hasMemory},
    {"gpus", "GPUs", "Time", deviceTable, kHasGpus},
    {"streams", "GPUs", "Streams", streamTable, kHasGpus},
    {"launches", "GPUs", "Launches", launchTable, kHasGpus},
    {"collectives", "GPUs", "Collectives", inScope<collectiveTable>, hasCollectives},
    {"syncs", "Syncs", "", syncTable, hasAny<&Summary::syncs>},
    {"steps", "Steps", "", stepTable, hasAny<&Summary::busyByStep>},
    {"ranks", "Ranks", "", rankTable, hasAny<&Summary::ranks>}};

}  // namespace

std::span<const SummaryTable> summaryTables() {
  return kTables;
}

Table summaryTable(std::string_view name, const Trace& trace, const TraceSummary& summary) {
  return std::ranges::find(kTables, name, &SummaryTable::name)->make(trace, summary);
}

Value toValue(const Trace& trace, const TraceSummary& summary, std::size_t top) {
  const auto rowsOf = [&](std::string_view name, std::size_t most = -1) {
    return toValue(summaryTable(name, trace, summary), most);
  };
  const auto time = [](Nanoseconds nanoseconds) { return microseconds(static_cast<double>(nanoseconds)); };
  Value::Map busyByDevice;
  for (std::size_t index = 0; index < summary.devices.size(); ++index)
    busyByDevice.emplace_back(trace.devices[index].key, time(summary.devices[index].time.busy()));
  std::vector<Total> kernels;
  std::ranges::copy_if(summary.kernels, std::back_inserter(kernels),
                       [](const Total& total) { return total.kind == SliceKind::Kernel; });
  const Launches& launches = summary.launches;
  Table allLaunches = launchTable(trace, summary);
  allLaunches.rows = {launchRow(launches.all)};
  const Bottleneck& bottleneck = summary.bottleneck;
  return Value::map(
      {{"scope", summary.scope.name},
       {"bottleneck", Value::map({{"code", bottleneck.code},
                                  {"message", bottleneck.sentence},
                                  {"setting", bottleneck.setting.empty() ? Value() : bottleneck.setting}})},
       {"findings", rowsOf("findings")},
       {"complete_events_by_category", Value::Map(summary.slicesByCategory.begin(), summary.slicesByCategory.end())},
       {"span_us", time(trace.range.length())},
       {"step_count", trace.steps.size()},
       {"gpu_kernel_count", launches.kernels},
       {"gpu_kernel_time_us", time(launches.kernelTime)},
       {"gpu_busy_us", time(sumOf(summary.devices).busy())},
       {"gpu_span_us", time(summary.gpuSpan)},
       {"gpu_busy_us_by_device", busyByDevice},
       {"gpu_activities_without_launch", launches.activitiesWithoutLaunch},
       {"graph_kernel_count", launches.graphKernels},
       {"graph_kernel_time_us", time(launches.graphKernelTime)},
       {"graph_kernel_share", launches.graphShare()},
       {"launch_stats", toValue(allLaunches).items().front()},
       {"slowest_rank", summary.ranks.empty() ? Value() : Value(summary.ranks.front().rank)},
       {"top_kernels", toValue(totalsTable(trace, summary.scope, kernels, SliceKind::Kernel), top)},
       {"top_operators", rowsOf("operators", top)},
       {"top_modules", rowsOf("modules", top)},
       {"top_ranges", rowsOf("ranges", top)},
       {"classes", rowsOf("classes")},
       {"gpus", rowsOf("gpus")},
       {"streams", rowsOf("streams")},
       {"launches", rowsOf("launches")},
       {"syncs", rowsOf("syncs")},
       {"steps", rowsOf("steps")},
       {"ranks", rowsOf("ranks")},
       {"notices", trace.notices}});
}

}  // namespace tb
