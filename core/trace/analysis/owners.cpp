#include "core/trace/analysis/owners.h"

#include <algorithm>

#include "core/trace/store/arguments.h"

namespace tb {

namespace {

/// Whether the program itself marks ranges on the track, and not only a library such as NCCL.
bool hasOwnRanges(const Trace& trace, const Track* ranges) {
  return ranges != nullptr && std::ranges::any_of(ranges->slices.indices(), [&](SliceIndex range) {
           return findArgument(trace.strings[trace.arguments[range]], "domain").empty();
         });
}

}  // namespace

OwnerFinder::OwnerFinder(const Trace& trace, SliceKind kind)
    : trace_(trace),
      kind_(kind),
      hasTracks_(std::ranges::find(trace.tracks, kind, &Track::kind) != trace.tracks.end()),
      threads_(trace.tracks.size()) {}

OwnerFinder::Thread& OwnerFinder::threadOf(SliceIndex slice) {
  const std::size_t index = trace_.trackIndexOf(slice);
  std::optional<Thread>& thread = threads_[index];
  if (thread) return *thread;
  const Track& track = trace_.tracks[index];
  thread.emplace(Thread{trace_.sibling(track, kind_)});
  if (const Track* operators = trace_.sibling(track, SliceKind::Operator);
      operators != nullptr && kind_ == SliceKind::Annotation) {
    const auto node =
        std::ranges::lower_bound(trace_.forwardOfBackward, std::pair(operators->slices.first, SliceIndex{0}));
    if (node != trace_.forwardOfBackward.end() && operators->slices.contains(node->first))
      thread->main = trace_.sibling(trace_.trackOf(node->second), kind_);
  }
  if (kind_ == SliceKind::Annotation && trace_.forwardOfBackward.empty() && track.kind == SliceKind::ApiCall &&
      (!hasOwnRanges(trace_, thread->track) || contains(track.threadName, "pt_autograd")))
    thread->main = rangesSharingStream(track);
  thread->own.emplace(trace_, thread->track);
  thread->ofMain.emplace(trace_, thread->main != thread->track ? thread->main : nullptr);
  return *thread;
}

/// Without sequence numbers, autograd's thread is known by launching kernels on the stream of the thread that called
/// it. A loader's thread only copies, or has a stream of its own.
const Track* OwnerFinder::rangesSharingStream(const Track& calls) {
  if (!streamUsers_) {
    streamUsers_.emplace();
    for (const Device& device : trace_.devices) {
      for (const SliceIndex activity : device.activities) {
        if (trace_.kind(activity) == SliceKind::Kernel && trace_.parent[activity] != kNoSlice)
          streamUsers_->emplace(trace_.trackIndexOf(activity), trace_.trackIndexOf(trace_.parent[activity]));
      }
    }
  }
  const auto own = static_cast<std::size_t>(&calls - trace_.tracks.data());
  for (const auto& [stream, user] : *streamUsers_) {
    if (user == own || trace_.tracks[user].process != calls.process || !streamUsers_->contains({stream, own})) continue;
    if (const Track* ranges = trace_.sibling(trace_.tracks[user], kind_); hasOwnRanges(trace_, ranges)) return ranges;
  }
  return nullptr;
}

void OwnerFinder::addChain(SliceIndex innermost) {
  for (SliceIndex owner = innermost; owner != kNoSlice && owners_.size() < kDeepestOwner;
       owner = trace_.parent[owner]) {
    if (owner == innermost || trace_.end(owner) >= trace_.start[innermost]) owners_.push_back(owner);
  }
}

void OwnerFinder::addAround(SliceIndex slice) {
  Thread& thread = threadOf(slice);
  addChain(thread.own->around(trace_.rangeOf(slice)));
  addChain(thread.ofMain->around(trace_.rangeOf(slice)));
}

const std::vector<SliceIndex>& OwnerFinder::launchedIn(SliceIndex slice) {
  owners_.clear();
  if (!hasTracks_) return owners_;
  const SliceKind kind = trace_.kind(slice);
  const SliceIndex onThread = isGpuActivity(kind) ? trace_.parent[slice] : isOnGpu(kind) ? kNoSlice : slice;
  if (onThread == kNoSlice) return owners_;
  const SliceKind kindOnThread = trace_.kind(onThread);
  const SliceIndex operation = kindOnThread == SliceKind::ApiCall    ? trace_.parent[onThread]
                               : kindOnThread == SliceKind::Operator ? onThread
                                                                     : kNoSlice;
  if (kind_ == SliceKind::Operator) {
    addChain(operation);
  } else if (const SliceIndex forward = kind_ == SliceKind::Annotation ? kNoSlice : forwardOf(trace_, operation);
             forward != kNoSlice) {
    addAround(forward);
  }
  if (owners_.empty() && kind_ != SliceKind::Operator) addAround(onThread);
  return owners_;
}

const Words& OwnerFinder::namedOn(SliceIndex activity) {
  static const Words kNone;
  if (kind_ != SliceKind::Operator && kind_ != SliceKind::Module) return kNone;
  const auto [found, isNew] = named_.try_emplace(trace_.arguments[activity]);
  if (isNew) {
    std::string_view name =
        findArgument(trace_.strings[found->first], kind_ == SliceKind::Module ? "module" : "operator");
    if (kind_ == SliceKind::Operator && !name.empty()) found->second.emplace_back(name);
    for (; kind_ == SliceKind::Module && !name.empty();
         name = name.substr(0, contains(name, ".") ? name.rfind('.') : 0))
      found->second.push_back(std::string(kModulePrefix).append(name));
  }
  return found->second;
}

}  // namespace tb
