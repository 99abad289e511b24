#include "core/trace/analysis/memory/allocations.h"

#include <map>
#include <unordered_map>

#include "core/trace/analysis/names.h"
#include "core/trace/analysis/owners.h"

namespace tb {
namespace {

/// What the program was doing at an event.
struct Context {
  MemoryPhase phase = MemoryPhase::Unknown;
  SliceIndex operation = kNoSlice;
  SliceIndex module = kNoSlice;
};

MemoryPhase phaseOfSlice(SliceKind /*kind*/, std::string_view name) {
  if (name.starts_with("autograd::engine") || name == "backward") return MemoryPhase::Backward;
  return name.starts_with("Optimizer.step#") || name == "optimizer" ? MemoryPhase::Optimizer : MemoryPhase::Unknown;
}

class ContextFinder {
 public:
  ContextFinder(const Trace& trace, const Counter& memory)
      : trace_(trace), memory_(memory), phases_(byLabel(trace, phaseOfSlice)), modules_(trace, SliceKind::Module) {}

  Context at(std::size_t index) {
    const std::uint32_t owner = memory_.events[index].owner;
    if (!memory_.origins.empty())
      return {owner < memory_.origins.size() ? memory_.origins[owner].phase : MemoryPhase::Unknown};
    const TimeRange moment{memory_.time[index], memory_.time[index]};
    Context context;
    const SliceIndex innermost = finderOf(owner, SliceKind::Operator).around(moment);
    context.operation = innermost;
    for (const SliceIndex first : {innermost, finderOf(owner, SliceKind::Annotation).around(moment)}) {
      std::size_t depth = 0;
      for (SliceIndex outer = first; outer != kNoSlice && depth < kDeepestOwner;
           outer = trace_.parent[outer], ++depth) {
        context.phase = std::max(context.phase, phases_[trace_.label[outer]]);
        if (first == innermost && trace_.name(outer).starts_with("aten::")) context.operation = outer;
      }
    }
    if (innermost != kNoSlice && memory_.events[index].bytes > 0) {
      if (const std::vector<SliceIndex>& modules = modules_.launchedIn(innermost); !modules.empty())
        context.module = modules.front();
    }
    if (context.phase == MemoryPhase::Unknown && innermost != kNoSlice) context.phase = MemoryPhase::Forward;
    return context;
  }

 private:
  EnclosingSliceFinder& finderOf(std::uint32_t thread, SliceKind kind) {
    if (const auto known = finders_.find({thread, kind}); known != finders_.end()) return known->second;
    const auto any = std::ranges::find(trace_.tracks, thread, &Track::thread);
    return finders_
        .try_emplace({thread, kind}, trace_, any != trace_.tracks.end() ? trace_.sibling(*any, kind) : nullptr)
        .first->second;
  }

  const Trace& trace_;
  const Counter& memory_;
  std::vector<MemoryPhase> phases_;  // by label
  OwnerFinder modules_;
  std::map<std::pair<std::uint32_t, SliceKind>, EnclosingSliceFinder> finders_;
};

/// `freed` is null for a block that outlives the recording.
MemoryCategory categoryOf(const Context& made, const Context* freed, bool trains) {
  using enum MemoryCategory;
  const bool outlivesPhase = freed == nullptr || freed->phase != made.phase;
  switch (made.phase) {
    case MemoryPhase::Loading: return Weights;
    case MemoryPhase::Backward: return outlivesPhase ? Gradients : Temporaries;
    case MemoryPhase::Optimizer: return outlivesPhase ? OptimizerState : Temporaries;
    case MemoryPhase::Unknown: return Other;
    case MemoryPhase::Forward: break;
  }
  if (freed == nullptr) return made.operation != kNoSlice && made.module == kNoSlice ? Other : Activations;
  if (trains) return freed->phase == MemoryPhase::Backward ? Activations : Temporaries;
  return made.operation != kNoSlice && made.operation == freed->operation ? Temporaries : Activations;
}

}  // namespace

std::string_view nameOf(MemoryCategory category) {
  constexpr std::string_view kNames[] = {
      "before the recording", "weights", "optimizer state", "inputs", "graph pools", "gradients", "activations",
      "temporaries",          "other"};
  static_assert(std::size(kNames) == kMemoryCategories);
  return kNames[static_cast<std::size_t>(category)];
}

const Counter* fullestMemory(const Trace& trace) {
  const auto weight = [&](const Counter& one) {
    return std::tuple(!one.events.empty(), trace.processes[one.process].isGpu, one.peak);
  };
  const auto fullest = std::ranges::max_element(trace.counters, {}, weight);
  return fullest != trace.counters.end() && !fullest->events.empty() ? &*fullest : nullptr;
}

std::vector<Allocation> allocationsOf(const Trace& trace, const Counter& memory) {
  ContextFinder finder(trace, memory);
  std::vector<Context> contexts;
  contexts.reserve(memory.events.size());
  std::vector<Allocation> allocations;
  std::unordered_map<std::uint64_t, std::size_t> live;  // by address
  for (std::size_t index = 0; index < memory.events.size(); ++index) {
    const MemoryEvent& event = memory.events[index];
    const Context& context = contexts.emplace_back(finder.at(index));
    // An address that is handed out again was freed, even if that went unrecorded.
    if (const auto known = live.extract(event.address)) allocations[known.mapped()].freed = index;
    if (event.bytes <= 0) continue;
    live[event.address] = allocations.size();
    allocations.push_back({index, memory.events.size(), {}, context.operation, context.module});
  }
  const bool trains = std::ranges::find(contexts, MemoryPhase::Backward, &Context::phase) != contexts.end();
  for (Allocation& one : allocations) {
    const Context* freed = one.freed < contexts.size() ? &contexts[one.freed] : nullptr;
    const bool isPooled = !memory.origins.empty() && memory.events[one.made].owner == kGraphPool;
    const bool isEarlier =
        !memory.origins.empty() && memory.events[one.made].owner == 0 && memory.time[one.made] == memory.time[0];
    one.category = isPooled    ? MemoryCategory::GraphPools
                   : isEarlier ? MemoryCategory::Earlier
                               : categoryOf(contexts[one.made], freed, trains);
  }
  return allocations;
}

}  // namespace tb
