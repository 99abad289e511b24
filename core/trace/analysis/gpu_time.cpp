#include "core/trace/analysis/gpu_time.h"

#include <algorithm>

#include "core/trace/store/classify.h"

namespace tb {
namespace {

constexpr Nanoseconds kLongestKernelWait = 30'000;
constexpr Nanoseconds kNever = std::numeric_limits<Nanoseconds>::min() / 2;

enum class Role : std::uint8_t { Compute, Communication, Copy };

Role roleOf(SliceKind kind, std::string_view name) {
  if (kind == SliceKind::Copy || kind == SliceKind::Memset) return Role::Copy;
  return kind == SliceKind::Kernel && isCommunicationKernel(name) ? Role::Communication : Role::Compute;
}

/// The union of ranges that come in order of their start.
class Union {
 public:
  /// Adds a range, and returns the part that was not already covered.
  TimeRange add(TimeRange range) {
    const TimeRange fresh{std::max(range.begin, end_), std::max(range.end, end_)};
    end_ = fresh.end;
    return fresh;
  }
  Nanoseconds end() const { return end_; }

 private:
  Nanoseconds end_ = kNever;
};

Nanoseconds IdleTime::* causeOfGap(const Trace& trace, TimeRange gap, SliceIndex next) {
  const SliceIndex launch = trace.parent[next];
  if (launch != kNoSlice && trace.start[launch] > gap.begin) return &IdleTime::hostWait;
  return gap.length() < kLongestKernelWait ? &IdleTime::kernelWait : &IdleTime::other;
}

std::vector<StreamIdle> streamIdles(const Trace& trace, const Device& device, const Scope& scope) {
  std::vector<StreamIdle> streams;
  for (const Track& track : std::ranges::equal_range(trace.tracks, device.process, {}, &Track::process)) {
    if (track.kind == SliceKind::Kernel) streams.push_back({static_cast<std::size_t>(&track - trace.tracks.data())});
  }
  std::vector<Nanoseconds> lastEnds(streams.size());
  for (const SliceIndex activity : device.activities) {
    if (!scope.includesActivity(trace, activity)) continue;
    const auto stream = std::ranges::partition_point(
        streams, [&](const StreamIdle& one) { return trace.tracks[one.track].slices.last <= activity; });
    Nanoseconds& lastEnd = lastEnds[static_cast<std::size_t>(stream - streams.begin())];
    const TimeRange gap{std::exchange(lastEnd, trace.end(activity)), trace.start[activity]};
    if (stream->activities++ > 0) stream->idle.*causeOfGap(trace, gap, activity) += gap.length();
  }
  std::erase_if(streams, [](const StreamIdle& stream) { return stream.activities == 0; });
  return streams;
}

TimeRange spanOf(const Trace& trace, const Device& device) {
  TimeRange span = trace.rangeOf(device.activities.front());
  for (const SliceIndex activity : device.activities) span.end = std::max(span.end, trace.end(activity));
  return span;
}

DeviceTime measure(const Trace& trace, const Device& device, const std::vector<Role>& roles,
                   const std::vector<TimeRange>& windows) {
  DeviceTime result;
  GpuTime& time = result.time;
  const auto addGap = [&](TimeRange gap, Nanoseconds IdleTime::* cause) {
    auto window = std::ranges::partition_point(windows, [&](TimeRange one) { return one.end <= gap.begin; });
    for (; window != windows.end() && window->begin < gap.end; ++window) {
      const TimeRange part{std::max(gap.begin, window->begin), std::min(gap.end, window->end)};
      time.idle.*cause += part.length();
      if (cause == &IdleTime::hostWait) result.hostWaits.push_back(part);
    }
  };
  Union all, kernels, compute, communication, copies;
  Nanoseconds busy = 0;
  Nanoseconds inKernels = 0;
  for (const SliceIndex activity : device.activities) {
    const TimeRange range = trace.rangeOf(activity);
    if (const TimeRange gap{all.end(), range.begin}; gap.length() > 0) addGap(gap, causeOfGap(trace, gap, activity));
    if (range.begin >= windows.back().end) {
      all.add(range);
      break;
    }
    const auto add = [&](Union& to) { return lengthWithin(windows, to.add(range)); };
    busy += add(all);
    const Role role = roles[trace.label[activity]];
    if (role == Role::Copy) {
      time.copy += add(copies);
      continue;
    }
    inKernels += add(kernels);
    if (role == Role::Communication) {
      time.communication += add(communication);
    } else {
      const Nanoseconds fresh = add(compute);
      time.compute += fresh;
      time.byClass[static_cast<std::size_t>(trace.labelOf(activity).work)] += fresh;
    }
  }
  if (all.end() < windows.back().end) addGap({all.end(), windows.back().end}, &IdleTime::hostWait);
  time.span = lengthOf(windows);
  time.exposedCommunication = inKernels - time.compute;
  time.exposedCopy = busy - inKernels;
  time.byClass[static_cast<std::size_t>(WorkClass::Collective)] += time.exposedCommunication;
  time.byClass[static_cast<std::size_t>(WorkClass::Copy)] += time.exposedCopy;
  return result;
}

}  // namespace

std::optional<double> GpuTime::overlap() const {
  if (communication == 0) return std::nullopt;
  return static_cast<double>(communication - exposedCommunication) / static_cast<double>(communication);
}

GpuTime& GpuTime::operator+=(const GpuTime& more) {
  for (const auto part : {&GpuTime::span, &GpuTime::compute, &GpuTime::communication, &GpuTime::copy,
                          &GpuTime::exposedCommunication, &GpuTime::exposedCopy})
    this->*part += more.*part;
  for (const auto cause : {&IdleTime::hostWait, &IdleTime::kernelWait, &IdleTime::other})
    idle.*cause += more.idle.*cause;
  for (std::size_t work = 0; work < kWorkClasses; ++work) byClass[work] += more.byClass[work];
  return *this;
}

std::vector<DeviceTime> deviceTimes(const Trace& trace, const Scope& scope) {
  std::vector<DeviceTime> times;
  if (trace.devices.empty()) return times;
  const std::vector<Role> roles = byLabel(trace, roleOf);
  std::vector<TimeRange> windows = scope.gpu;
  if (const auto until = trace.gpuRecordedUntil) {
    for (TimeRange& window : windows) window = {std::min(window.begin, *until), std::min(window.end, *until)};
  }
  for (const Device& device : trace.devices) {
    times.push_back(
        measure(trace, device, roles, scope.kind == Scope::Kind::Whole ? std::vector{spanOf(trace, device)} : windows));
    times.back().streams = streamIdles(trace, device, scope);
  }
  return times;
}

GpuTime sumOf(const std::vector<DeviceTime>& devices) {
  GpuTime sum;
  for (const DeviceTime& device : devices) sum += device.time;
  return sum;
}

std::vector<Nanoseconds> busyByStep(const Trace& trace) {
  const std::vector<Step>& steps = trace.steps;
  std::vector<Nanoseconds> busy(steps.size());
  for (const Device& device : trace.devices) {
    Union all;
    std::size_t first = 0;
    for (const SliceIndex activity : device.activities) {
      const TimeRange fresh = all.add(trace.rangeOf(activity));
      while (first < steps.size() && steps[first].onGpu.end <= fresh.begin) ++first;
      for (std::size_t at = first; at < steps.size() && steps[at].onGpu.begin < fresh.end; ++at)
        busy[at] += std::min(fresh.end, steps[at].onGpu.end) - std::max(fresh.begin, steps[at].onGpu.begin);
    }
  }
  for (Nanoseconds& time : busy) time /= std::max<Nanoseconds>(1, std::ssize(trace.devices));
  return busy;
}

}  // namespace tb
