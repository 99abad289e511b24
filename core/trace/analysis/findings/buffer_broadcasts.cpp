#include "core/trace/analysis/findings/buffer_broadcasts.h"

#include "core/base/text.h"
#include "core/trace/analysis/owners.h"

namespace tb {
namespace {

/// The run of outermost operators around a broadcast that only serve it.
TimeRange stretchAround(const Trace& trace, SliceIndex broadcast, TimeRange pass) {
  static const Words kServing{"aten::flatten_dense_tensors", "aten::unflatten_dense_tensors", "aten::copy_",
                              "c10d::broadcast_", "record_param_comms"};
  const auto lane =
      std::ranges::find_if(trace.trackOf(broadcast).lanes, [&](Lane one) { return one.contains(broadcast); });
  const SliceSpan inPass = trace.startingIn(*lane, pass);
  SliceIndex first = broadcast;
  SliceIndex last = broadcast;
  while (first > inPass.first && contains(kServing, trace.name(first - 1))) --first;
  while (last + 1 < inPass.last && contains(kServing, trace.name(last + 1))) ++last;
  return {trace.start[first], trace.end(last)};
}

}  // namespace

BufferBroadcasts findBufferBroadcasts(const Trace& trace, const Scope& scope) {
  BufferBroadcasts found;
  OwnerFinder operators(trace, SliceKind::Operator);
  OwnerFinder ranges(trace, SliceKind::Annotation);
  const auto named = [&](const std::vector<SliceIndex>& owners, std::string_view name) {
    const auto owner = std::ranges::find_if(owners, [&](SliceIndex one) { return trace.name(one) == name; });
    return owner != owners.end() ? *owner : kNoSlice;
  };
  for (const Device& device : trace.devices) {
    for (const SliceIndex kernel : device.activities) {
      if (trace.labelOf(kernel).work != WorkClass::Collective || !scope.includesActivity(trace, kernel)) continue;
      const SliceIndex broadcast = named(operators.launchedIn(kernel), "c10d::broadcast_");
      if (broadcast == kNoSlice) continue;
      const SliceIndex pass = named(ranges.launchedIn(kernel), "DistributedDataParallel.forward");
      if (pass == kNoSlice) continue;
      // A model's own broadcast, or DDP's of its bucket order, flattens nothing first.
      const TimeRange stretch = stretchAround(trace, broadcast, trace.rangeOf(pass));
      if (stretch.begin == trace.start[broadcast]) continue;
      found.kernels.push_back(kernel);
      if (found.onHost.empty() || found.onHost.back().first != stretch) found.onHost.emplace_back(stretch, kernel);
    }
  }
  std::ranges::sort(found.kernels);
  return found;
}

}  // namespace tb
