#include "core/trace/analysis/roofline/roofline_tables.h"

#include <charconv>
#include <map>

#include "core/base/text.h"
#include "core/trace/analysis/names.h"
#include "core/trace/analysis/roofline/operator_inputs.h"
#include "core/trace/analysis/roofline/roofline.h"
#include "core/trace/store/arguments.h"
#include "core/trace/store/classify.h"

namespace tb {
namespace {

using enum TableColumn::Unit;

TableCell scaled(const std::optional<double>& figure, double divisor) {
  return figure ? TableCell(*figure / divisor) : TableCell();
}

struct Collective {
  std::string name;
  std::string dtype;
  std::optional<double> ranks;
  std::optional<double> bytes;  // of the whole buffer, which a gather writes and a scatter reads

  auto operator<=>(const Collective&) const = default;
};

Collective collectiveIn(std::string_view arguments) {
  const auto number = [&](std::string_view key) -> std::optional<double> {
    const std::string_view text = findArgument(arguments, key);
    std::uint64_t value = 0;
    const bool parsed = std::from_chars(text.data(), text.data() + text.size(), value).ec == std::errc();
    return parsed ? std::optional(static_cast<double>(value)) : std::nullopt;
  };
  Collective collective{std::string(findArgument(arguments, "Collective name")),
                        std::string(dtypeNamed(findArgument(arguments, "dtype"))),
                        number("Group size"),
                        {}};
  const auto elements = std::max(number("In msg nelems"), number("Out msg nelems"));
  if (const auto size = bytesOfDtype(collective.dtype); size && elements) collective.bytes = *size * *elements;
  return collective;
}

/// How many times each link carries the buffer.
std::optional<double> busFactor(const Collective& collective) {
  std::string name = lowered(collective.name);
  std::erase(name, '_');
  if (!(collective.ranks >= 1)) return std::nullopt;
  const double others = (*collective.ranks - 1) / *collective.ranks;
  if (contains(name, "allreduce")) return 2 * others;
  if (containsAny(name, {"gather", "scatter", "alltoall"})) return others;
  return containsAny(name, {"broadcast", "reduce", "send", "recv"}) ? std::optional(1.0) : std::nullopt;
}

}  // namespace

Table rooflineTable(const Trace& trace, const Scope& scope) {
  const bool onGpu = !trace.devices.empty();
  const std::vector<RooflineRow> rows = rooflineOf(trace, scope);
  const bool hasPeaks = std::ranges::any_of(rows, [](const RooflineRow& row) { return row.gain().has_value(); });
  Table table{{{"operator", "Operator"},
               {"shapes", "Shapes", OptionalText},
               {"dtype", "Dtype", OptionalText},
               {"class", "", Class},
               {"count", "Calls", Count},
               {"flops", "", Count},
               {"bytes", "", Bytes},
               {"gpu_us", onGpu ? "GPU time" : "", Time},
               {"kernel_us", "", Time},
               {"cpu_us", onGpu ? "" : "Time", Time},
               {"flops_per_byte", hasPeaks ? "" : "FLOP/byte", Rate},
               {"tflops_per_s", "TFLOP/s", Rate},
               {"gb_per_s", "GB/s", Rate},
               {"peak_tflops_per_s", "", Rate},
               {"peak_gb_per_s", "", Rate},
               {"share_of_peak", hasPeaks ? "Of peak" : "", Share},
               {"bound", hasPeaks ? "Bound" : "", OptionalText},
               {"gain_us", hasPeaks ? "To gain" : "", Time}},
              {}};
  for (const RooflineRow& row : rows) {
    constexpr const char* kBounds[] = {"", "compute", "bandwidth"};
    const auto timeIf = [&](bool applies, Nanoseconds time) {
      return applies && row.longest != kNoSlice ? TableCell(time) : TableCell();
    };
    const auto nanoseconds = static_cast<double>(row.kernelTime);
    table.rows.push_back({{row.operation, row.shapes, row.dtype, std::string(nameOf(row.work)), row.count, row.flops,
                           row.bytes, timeIf(onGpu, row.time), timeIf(onGpu, row.kernelTime), timeIf(!onGpu, row.time),
                           row.flops && row.bytes ? TableCell::ratio(*row.flops, *row.bytes) : TableCell(),
                           row.flops ? TableCell::ratio(row.timedFlops / 1e3, nanoseconds) : TableCell(),
                           row.bytes ? TableCell::ratio(row.timedBytes, nanoseconds) : TableCell(),
                           scaled(row.peakFlops, 1e12), scaled(row.peakBandwidth, 1e9), row.shareOfPeak(),
                           std::string(kBounds[static_cast<int>(row.bound())]), row.gain()},
                          row.work,
                          row.longest});
  }
  return table;
}

Table collectiveTable(const Trace& trace, const Scope& scope) {
  struct Calls {
    std::int64_t count = 0;
    Nanoseconds time = 0;
    Nanoseconds shortest = std::numeric_limits<Nanoseconds>::max();
    SliceIndex longest = kNoSlice;
  };
  std::map<Collective, Calls> groups;
  for (const Device& device : trace.devices) {
    for (const SliceIndex kernel : device.activities) {
      if (trace.labelOf(kernel).work != WorkClass::Collective || !scope.includesActivity(trace, kernel)) continue;
      Collective collective = collectiveIn(trace.strings[trace.arguments[kernel]]);
      const SliceIndex launch = trace.parent[kernel];
      if (collective.name.empty() && launch != kNoSlice && trace.parent[launch] != kNoSlice)
        collective = collectiveIn(trace.strings[trace.arguments[trace.parent[launch]]]);
      if (collective.name.empty()) collective.name = shortName(SliceKind::Kernel, trace.name(kernel));
      Calls& calls = groups[collective];
      calls.count += 1;
      calls.time += trace.duration(kernel);
      calls.shortest = std::min(calls.shortest, trace.duration(kernel));
      if (calls.longest == kNoSlice || trace.duration(kernel) > trace.duration(calls.longest)) calls.longest = kernel;
    }
  }
  Table table{{{"name", "Collective"},
               {"dtype", "Dtype", OptionalText},
               {"group_size", "Ranks", Count},
               {"bytes", "Size", Bytes},
               {"count", "Calls", Count},
               {"gpu_us", "GPU time", Time},
               {"bus_gb_per_s", "Bus GB/s", Rate},
               {"best_bus_gb_per_s", "At best", Rate}},
              {}};
  for (const auto& [collective, calls] : groups) {
    const auto factor = busFactor(collective);
    const auto busRate = [&, &bytes = collective.bytes](std::int64_t count, Nanoseconds time) {
      return factor && bytes
                 ? TableCell::ratio(*factor * *bytes * static_cast<double>(count), static_cast<double>(time))
                 : TableCell();
    };
    table.rows.push_back({{collective.name, collective.dtype, collective.ranks, collective.bytes, calls.count,
                           calls.time, busRate(calls.count, calls.time), busRate(1, calls.shortest)},
                          WorkClass::Collective,
                          calls.longest});
  }
  std::ranges::stable_sort(table.rows, std::greater(), [](const TableRow& row) { return *row.cells[5].number; });
  return table;
}

}  // namespace tb
