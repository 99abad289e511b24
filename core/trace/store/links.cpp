#include "core/trace/store/links.h"

#include <algorithm>
#include <map>
#include <span>

#include "core/base/text.h"
#include "core/trace/store/nesting.h"
#include "core/trace/store/sort_runs.h"

namespace tb {
namespace {

void sortById(std::vector<Tagged>& tags) {
  sortRuns(tags, [](const Tagged& a, const Tagged& b) { return a.id < b.id; });
}

/// Picks an activity's launch among calls with its id: the outermost of the last to start before it. Ids repeat where a
/// runtime call wraps a driver call, and between processes.
SliceIndex launchAmong(const Trace& trace, std::span<const Tagged> calls, SliceIndex activity) {
  SliceIndex best = calls.front().slice;
  const auto wraps = [&](SliceIndex outer, SliceIndex inner) {
    return trace.start[outer] <= trace.start[inner] && trace.end(inner) <= trace.end(outer) &&
           trace.trackIndexOf(outer) == trace.trackIndexOf(inner);
  };
  const auto distance = [&](SliceIndex call) {
    const Nanoseconds lead = trace.start[activity] - trace.start[call];
    return std::pair(lead < 0, std::abs(lead));
  };
  for (const Tagged& call : calls.subspan(1)) {
    if (!wraps(best, call.slice) && (wraps(call.slice, best) || distance(call.slice) < distance(best)))
      best = call.slice;
  }
  return best;
}

void linkLaunches(Trace& trace, std::vector<Tagged> calls, std::vector<Tagged> activities) {
  constexpr std::ptrdiff_t kMaxAlike = 1024;  // more calls than that with one id means that the ids say nothing
  sortById(calls);
  sortById(activities);
  auto first = calls.begin();
  auto last = first;
  for (const Tagged& activity : activities) {
    if (first == last || first->id != activity.id) {
      first = std::find_if(last, calls.end(), [&](const Tagged& call) { return call.id >= activity.id; });
      last = std::find_if(first, calls.end(), [&](const Tagged& call) { return call.id != activity.id; });
    }
    if (first != last && last - first <= kMaxAlike)
      trace.parent[activity.slice] = launchAmong(trace, {first, last}, activity.slice);
  }
}

/// Links backward operators to forward ones by sequence number. The last operator with a number made its autograd node.
void linkBackward(Trace& trace, const std::vector<const std::vector<Tagged>*>& threads) {
  enum class Pass : char { Unknown, Forward, Backward };
  std::vector<Pass> passes(trace.labels.size());
  std::vector<Tagged> forward;
  std::vector<Tagged> backward;
  for (const std::vector<Tagged>* tags : threads) {
    for (const Tagged& tag : *tags) {
      Pass& pass = passes[trace.label[tag.slice]];
      if (pass == Pass::Unknown) {
        const std::string& name = trace.name(tag.slice);
        const bool isBackward =
            name.starts_with("autograd::engine::evaluate_function") ||
            std::string_view(name).substr(0, name.find_last_not_of("0123456789") + 1).ends_with("Backward");
        pass = isBackward ? Pass::Backward : Pass::Forward;
      }
      (pass == Pass::Backward ? backward : forward).push_back(tag);
    }
  }
  sortById(forward);
  for (const Tagged& node : backward) {
    const SliceSpan ownThread = trace.trackOf(node.slice).slices;
    // Each thread counts for itself, and recomputing a checkpoint numbers operators on the backward thread too.
    const auto fitness = [&](SliceIndex slice) { return std::pair(!ownThread.contains(slice), trace.start[slice]); };
    SliceIndex best = kNoSlice;
    for (const Tagged& one : std::ranges::equal_range(forward, node.id, {}, &Tagged::id)) {
      if (trace.start[one.slice] < trace.start[node.slice] && (best == kNoSlice || fitness(one.slice) >= fitness(best)))
        best = one.slice;
    }
    if (best != kNoSlice) trace.forwardOfBackward.emplace_back(node.slice, best);
  }
}

}  // namespace

void linkById(Trace& trace, const std::vector<std::vector<Tagged>>& tags, const std::vector<std::size_t>& tracks) {
  std::vector<Tagged> calls;
  std::vector<Tagged> activities;
  std::map<std::size_t, std::vector<const std::vector<Tagged>*>> operatorsByProcess;
  for (const std::size_t index : tracks) {
    const Track& track = trace.tracks[index];
    if (track.kind == SliceKind::Operator) {
      operatorsByProcess[track.process].push_back(&tags[index]);
    } else {
      std::vector<Tagged>& list = track.kind == SliceKind::ApiCall ? calls : activities;
      list.insert(list.end(), tags[index].begin(), tags[index].end());
    }
  }
  linkLaunches(trace, std::move(calls), std::move(activities));
  for (const auto& [process, threads] : operatorsByProcess) linkBackward(trace, threads);
}

void linkCallsToOperators(Trace& trace, const Track& calls) {
  EnclosingSliceFinder operators(trace, trace.sibling(calls, SliceKind::Operator));
  for (const SliceIndex call : calls.slices.indices()) trace.parent[call] = operators.around(trace.rangeOf(call));
}

}  // namespace tb
