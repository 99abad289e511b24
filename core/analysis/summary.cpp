#include "core/analysis/summary.h"

#include <algorithm>
#include <unordered_map>

namespace tb {
namespace {

Nanoseconds unionLength(std::vector<TimeRange> ranges) {
  std::sort(ranges.begin(), ranges.end(), [](TimeRange a, TimeRange b) { return a.begin < b.begin; });
  Nanoseconds length = 0;
  Nanoseconds covered = 0;
  for (const TimeRange range : ranges) {
    length += std::max<Nanoseconds>(0, range.end - std::max(range.begin, covered));
    covered = std::max(covered, range.end);
  }
  return length;
}

Value microseconds(Nanoseconds time) {
  return time % 1000 == 0 ? Value(time / 1000) : Value(static_cast<double>(time) / 1000);
}

Value topRows(const std::vector<Total>& totals, std::size_t top) {
  Value::List rows;
  for (std::size_t i = 0; i < std::min(top, totals.size()); ++i) {
    const Total& total = totals[i];
    rows.push_back(Value::map({{"name", total.name},
                               {"short_name", total.shortName},
                               {"class", nameOf(total.work)},
                               {"count", total.count},
                               {"total_us", microseconds(total.total)},
                               {"self_us", microseconds(total.self)},
                               {"median_us", microseconds(total.median)}}));
  }
  return rows;
}

}  // namespace

TraceSummary summarize(const Trace& trace) {
  TraceSummary summary;
  std::unordered_map<StringId, std::int64_t> categories;
  std::vector<std::int64_t> launches;
  for (SliceIndex slice = 0; slice < trace.size(); ++slice) {
    ++categories[trace.category[slice]];
    if (trace.kind[slice] == SliceKind::ApiCall && trace.correlation[slice] != kNoCorrelation)
      launches.push_back(trace.correlation[slice]);
  }
  for (const auto& [category, count] : categories) summary.slicesByCategory[trace.strings[category]] = count;
  std::sort(launches.begin(), launches.end());

  std::map<std::string_view, std::vector<TimeRange>> activities;
  TimeRange span{trace.range.end, 0};
  for (SliceIndex slice = 0; slice < trace.size(); ++slice) {
    if (!isGpuActivity(trace.kind[slice])) continue;
    activities[trace.tracks[trace.track[slice]].process].push_back({trace.start[slice], trace.end(slice)});
    span = {std::min(span.begin, trace.start[slice]), std::max(span.end, trace.end(slice))};
    if (!std::binary_search(launches.begin(), launches.end(), trace.correlation[slice]))
      ++summary.activitiesWithoutLaunch;
  }
  for (auto& [process, ranges] : activities) {
    const std::string device(process.substr(process.starts_with("GPU ") ? 4 : 0));
    summary.busy += summary.busyByDevice[device] = unionLength(std::move(ranges));
  }
  summary.gpuSpan = activities.empty() ? 0 : span.length();

  summary.kernels = totalsByName(trace, SliceKind::Kernel);
  summary.operators = totalsByName(trace, SliceKind::Operator);
  for (const Total& kernel : summary.kernels) {
    summary.kernelCount += kernel.count;
    summary.kernelTime += kernel.total;
  }
  return summary;
}

Value toValue(const Trace& trace, const TraceSummary& summary, std::size_t top) {
  Value::Map busyByDevice;
  for (const auto& [device, busy] : summary.busyByDevice) busyByDevice.emplace_back(device, microseconds(busy));
  return Value::map(
      {{"complete_events_by_category", Value::Map(summary.slicesByCategory.begin(), summary.slicesByCategory.end())},
       {"span_us", microseconds(trace.range.length())},
       {"step_count", trace.steps.size()},
       {"gpu_kernel_count", summary.kernelCount},
       {"gpu_kernel_time_us", microseconds(summary.kernelTime)},
       {"gpu_busy_us", microseconds(summary.busy)},
       {"gpu_span_us", microseconds(summary.gpuSpan)},
       {"gpu_busy_us_by_device", busyByDevice},
       {"gpu_activities_without_launch", summary.activitiesWithoutLaunch},
       {"top_kernels", topRows(summary.kernels, top)},
       {"top_operators", topRows(summary.operators, top)},
       {"notices", trace.notices}});
}

}  // namespace tb
