#include "profiling/collector/offline/launch_links.h"

namespace tb::collector {
namespace {

/// An open range, with what it inherits from those around it.
struct Scope {
  Nanoseconds end = kNever;
  std::string_view op;
  std::string_view module;
};

class Scopes {
 public:
  /// The innermost open range on a thread at `time`. Times must not decrease between calls.
  Scope at(std::uint32_t thread, Nanoseconds time) {
    std::vector<Scope>& stack = stacks_[thread];
    while (!stack.empty() && stack.back().end <= time) stack.pop_back();
    return stack.empty() ? Scope() : stack.back();
  }

  void enter(const Range& range) {
    const RangeLabel& label = range.label;
    if (!range.nests || (!label.isOperator && label.module().empty())) return;
    Scope scope = at(range.thread, range.start);
    scope.end = range.end;
    if (!label.isOperator) {
      scope.module = label.module();
    } else {
      scope.op = label.name;
      const bool backward = label.name.find("Backward") != std::string_view::npos;
      // Operators that need no backward function repeat the number of the next that does, so the last one counts.
      if (label.sequence >= 0 && !backward) moduleBySequence_[label.sequence] = scope.module;
      if (label.sequence >= 0 && backward) scope.module = moduleBySequence_[label.sequence];
    }
    stacks_[range.thread].push_back(scope);
  }

 private:
  std::unordered_map<std::uint32_t, std::vector<Scope>> stacks_;
  std::unordered_map<std::int64_t, std::string_view> moduleBySequence_;
};

}  // namespace

std::unordered_map<std::uint32_t, Launch> linkLaunches(const Recording& recording) {
  std::unordered_map<std::uint32_t, Launch> launches;
  Scopes scopes;
  auto range = recording.ranges.begin();
  for (const ApiCall& call : recording.calls) {
    for (; range != recording.ranges.end() && range->start <= call.start; ++range) scopes.enter(*range);
    const Scope scope = scopes.at(call.call.thread, call.start);
    launches.try_emplace(call.correlation, Launch{&call, scope.op, scope.module});
  }
  return launches;
}

}  // namespace tb::collector
