#include "core/trace/analysis/memory/memory_tables.h"

#include <map>
#include <numeric>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/trace/analysis/memory/allocations.h"
#include "core/trace/analysis/names.h"

namespace tb {
namespace {

using enum TableColumn::Unit;

/// The events whose values hold during a range: the last at or before its start, and those within it.
std::pair<std::size_t, std::size_t> eventsDuring(const Counter& memory, TimeRange range) {
  const auto first = std::ranges::upper_bound(memory.time, range.begin) - memory.time.begin();
  const auto last = std::ranges::lower_bound(memory.time, range.end) - memory.time.begin();
  return {std::max<std::ptrdiff_t>(0, first - 1), std::max(first, last)};
}

std::optional<std::size_t> peakIn(const Counter& memory, const std::vector<TimeRange>& windows) {
  std::optional<std::size_t> peak;
  for (const TimeRange window : windows) {
    for (auto [index, last] = eventsDuring(memory, window); index < last; ++index) {
      if (!peak || memory.value[index] > memory.value[*peak]) peak = index;
    }
  }
  return peak;
}

MemoryCategory categoryOfHeld(const TraceNote& held) {
  for (std::size_t index = 0; index < kMemoryCategories; ++index) {
    if (nameOf(static_cast<MemoryCategory>(index)) == held["category"]) return static_cast<MemoryCategory>(index);
  }
  return MemoryCategory::Earlier;
}

std::string originOf(const Trace& trace, const Counter& memory, const Allocation& allocation) {
  if (allocation.operation != kNoSlice) return shortName(SliceKind::Operator, trace.name(allocation.operation));
  const std::uint32_t owner = memory.events[allocation.made].owner;
  return owner < memory.origins.size() ? shortName(SliceKind::Python, memory.origins[owner].source) : "";
}

}  // namespace

Table memoryTable(const Trace& trace, const Scope& scope) {
  const Counter* memory = fullestMemory(trace);
  const bool isSnapshot = memory != nullptr && !memory->origins.empty();
  Table table{{{"category", "Alive"},
               {"module", isSnapshot ? "" : "Module", OptionalText},
               {"origin", "Allocated by", OptionalText},
               {"device", ""},
               {"time_us", "", Time},
               {"count", "Blocks", Count},
               {"bytes", "Size", Bytes},
               {"share", "Share", Share}},
              {}};
  const auto peak = memory != nullptr ? peakIn(*memory, scope.host) : std::nullopt;
  if (!peak) return table;
  struct Group {
    std::int64_t count = 0;
    double bytes = 0;
    SliceIndex operation = kNoSlice;
  };
  std::map<std::tuple<MemoryCategory, std::string, std::string>, Group> groups;
  const double all = memory->value[*peak];
  double unexplained = all;
  for (const Allocation& one : allocationsOf(trace, *memory)) {
    if (one.made > *peak || one.freed <= *peak) continue;
    Group& group =
        groups[{one.category, one.module != kNoSlice ? shortName(SliceKind::Module, trace.name(one.module)) : "",
                originOf(trace, *memory, one)}];
    const auto bytes = static_cast<double>(memory->events[one.made].bytes);
    group = {group.count + 1, group.bytes + bytes, one.operation};
    unexplained -= bytes;
  }
  for (const TraceNote& held : memory->held) {
    const double bytes = held.amount("bytes").value_or(0);
    groups[{categoryOfHeld(held), std::string(held["module"]), ""}].bytes += bytes;
    unexplained -= bytes;
  }
  if (unexplained > 0) groups[{MemoryCategory::Earlier, "", ""}].bytes += unexplained;
  const Process& process = trace.processes[memory->process];
  const std::string device = process.isGpu ? process.name : "CPU · " + process.name;
  const Nanoseconds time = std::max(memory->time[*peak], scope.host.front().begin);
  for (const auto& [key, group] : groups) {
    const auto& [category, module, origin] = key;
    table.rows.push_back(
        {{std::string(nameOf(category)), module, origin, device, time,
          group.count > 0 ? TableCell(group.count) : TableCell(), group.bytes, TableCell::ratio(group.bytes, all)},
         {},
         group.operation});
  }
  std::ranges::stable_sort(table.rows, std::greater(), [](const TableRow& row) { return *row.cells[6].number; });
  table.totals = {{fmt::format("All at {}", formatDuration(static_cast<double>(time))),
                   std::string(" "),
                   device,
                   {},
                   {},
                   {},
                   all,
                   {}}};
  return table;
}

Table memoryDiffTable(const Table& before, const Table& after) {
  Table table{{{"category", "At the peak"},
               {"before_bytes", "Before", Bytes},
               {"after_bytes", "After", Bytes},
               {"change_bytes", "Change", Bytes}},
              {}};
  if (before.rows.empty() || after.rows.empty()) return table;
  std::map<std::string, std::array<double, 2>> categories;
  std::array<double, 2> all{};
  for (const std::size_t side : {0U, 1U}) {
    const Table& alive = side == 0 ? before : after;
    for (std::size_t row = 0; row < alive.rows.size(); ++row) {
      const double bytes = cellOf(alive, row, "bytes").number.value_or(0);
      categories[cellOf(alive, row, "category").text][side] += bytes;
      all[side] += bytes;
    }
  }
  const auto rowOf = [](const std::string& name, const std::array<double, 2>& bytes) {
    return TableRow{{name, bytes[0], bytes[1], bytes[1] - bytes[0]}};
  };
  for (const auto& [name, bytes] : categories) table.rows.push_back(rowOf(name, bytes));
  std::ranges::stable_sort(table.rows, std::greater(),
                           [](const TableRow& row) { return std::abs(*row.cells[3].number); });
  table.totals = rowOf("Total", all);
  return table;
}

Table memoryOverTimeTable(const Trace& trace, const Scope& scope) {
  constexpr Nanoseconds kParts = 1000;
  Table table{{{"time_us", "Time", Time}}, {}};
  for (std::size_t index = 0; index < kMemoryCategories; ++index) {
    const std::string name(nameOf(static_cast<MemoryCategory>(index)));
    table.columns.push_back({replaced(name, ' ', '_'), name, Bytes});
  }
  const Counter* memory = fullestMemory(trace);
  if (memory == nullptr) return table;
  const std::vector<Allocation> allocations = allocationsOf(trace, *memory);
  std::vector<const Allocation*> freedAt(memory->events.size() + 1);
  for (const Allocation& one : allocations) freedAt[one.freed] = &one;
  std::array<double, kMemoryCategories> alive{};
  for (const TraceNote& held : memory->held)
    alive[static_cast<std::size_t>(categoryOfHeld(held))] += held.amount("bytes").value_or(0);
  const auto count = [&](const Allocation& one, double sign) {
    alive[static_cast<std::size_t>(one.category)] += sign * static_cast<double>(memory->events[one.made].bytes);
  };
  auto next = allocations.begin();
  std::size_t applied = 0;
  const auto addRow = [&](std::size_t event, Nanoseconds time) {
    for (; applied <= event; ++applied) {
      if (freedAt[applied] != nullptr) count(*freedAt[applied], -1);
      if (next != allocations.end() && next->made == applied) count(*next++, 1);
    }
    TableRow& row = table.rows.emplace_back(TableRow{{time}});
    row.cells.insert(row.cells.end(), alive.begin(), alive.end());
    *row.cells[1].number += std::max(0.0, memory->value[event] - std::accumulate(alive.begin(), alive.end(), 0.0));
  };
  const TimeRange all{scope.host.front().begin, scope.host.back().end};
  const Nanoseconds pitch = all.length() / kParts + 1;
  for (Nanoseconds begin = all.begin; begin < all.end; begin += pitch) {
    const auto peak = peakIn(*memory, {{begin, std::min(all.end, begin + pitch)}});
    if (peak && *peak >= applied) addRow(*peak, std::max(begin, memory->time[*peak]));
  }
  return table;
}

}  // namespace tb
