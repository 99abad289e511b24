#include "core/trace/analysis/grouping/stack_table.h"

#include <map>

#include "core/trace/analysis/grouping/group_tables.h"
#include "core/trace/analysis/names.h"
#include "core/trace/analysis/owners.h"
#include "core/trace/store/classify.h"

namespace tb {
namespace {

class StackTree {
 public:
  StackTree(const Trace& trace, const Scope& scope)
      : trace_(trace),
        finders_{{trace, SliceKind::Annotation}, {trace, SliceKind::Module}, {trace, SliceKind::Python}},
        operators_(trace, SliceKind::Operator),
        frameNames_(trace.labels.size()),
        nodes_(1) {
    for (const Step& step : trace.steps) stepNames_.insert(step.name);
    for (const Device& device : trace.devices) {
      for (const SliceIndex activity : device.activities) {
        if (scope.includesActivity(trace, activity)) addActivity(activity);
      }
    }
    for (const Track& track : trace.tracks) {
      if (track.kind == SliceKind::Operator && trace.devices.empty()) addOperators(track, scope);
    }
  }

  Table table() const {
    using enum TableColumn::Unit;
    const bool onGpu = !trace_.devices.empty();
    Table table{{{"stack", ""},
                 {"name", "Name"},
                 {"depth", "", Count},
                 {"total_us", onGpu ? "GPU total" : "Total", Time},
                 {"self_us", onGpu ? "GPU self" : "Self", Time},
                 {"share", "Share", Share}},
                {}};
    struct Visit {
      std::size_t node;
      int depth;
      std::string stack;
    };
    for (std::vector<Visit> pending{{0, -1, {}}}; !pending.empty();) {
      const Visit visit = std::move(pending.back());
      pending.pop_back();
      const Node& node = nodes_[visit.node];
      std::vector<std::size_t> children;
      Nanoseconds self = node.time;
      for (const auto& [name, child] : node.children) {
        children.push_back(child);
        self -= nodes_[child].time;
      }
      std::ranges::stable_sort(children, {}, [&](std::size_t child) { return nodes_[child].time; });
      for (const std::size_t child : children)
        pending.push_back(
            {child, visit.depth + 1, visit.stack + (visit.depth < 0 ? "" : ";") + names_[nodes_[child].name]});
      if (visit.depth < 0) continue;
      table.rows.push_back(
          {.cells = {visit.stack, names_[node.name], std::int64_t{visit.depth}, node.time,
                     std::max<Nanoseconds>(0, self),
                     TableCell::ratio(static_cast<double>(node.time), static_cast<double>(nodes_[0].time))},
           .work = trace_.labelOf(node.longest).work,
           .slice = node.longest,
           .depth = visit.depth});
    }
    return table;
  }

 private:
  struct Node {
    StringId name{};
    Nanoseconds time = 0;
    SliceIndex longest = kNoSlice;
    std::map<StringId, std::size_t> children = {};
  };

  /// Empty for a slice that is left out. The instances of a module share their type's name, so that layers merge.
  StringId frameNameOf(SliceIndex slice) {
    std::optional<StringId>& known = frameNames_[trace_.label[slice]];
    if (known) return *known;
    const std::string& name = trace_.name(slice);
    const SliceKind kind = trace_.kind(slice);
    const std::string_view type = moduleTypeOf(trace_, trace_.labelOf(slice));
    const bool isLeftOut = kind == SliceKind::Python ? !isUsersFrame(name) : stepNames_.contains(name);
    return *(known = names_.intern(isLeftOut ? "" : type.empty() ? shortName(kind, name) : std::string(type)));
  }

  std::size_t descend(std::size_t parent, SliceIndex slice, Nanoseconds time) {
    const StringId name = frameNameOf(slice);
    if (name == StringId{}) return parent;
    const std::size_t index = nodes_[parent].children.try_emplace(name, nodes_.size()).first->second;
    if (index == nodes_.size()) nodes_.push_back({name});
    Node& node = nodes_[index];
    node.time += time;
    if (node.longest == kNoSlice || trace_.duration(slice) > trace_.duration(node.longest)) node.longest = slice;
    return index;
  }

  /// Adds a slice's time to the root and to the frames around it, and returns the innermost.
  std::size_t addFramesAround(SliceIndex slice) {
    frames_.clear();
    for (OwnerFinder& finder : finders_) {
      const std::vector<SliceIndex>& owners = finder.launchedIn(slice);
      std::copy_if(owners.rbegin(), owners.rend(), std::back_inserter(frames_),
                   [&](SliceIndex owner) { return frameNameOf(owner) != StringId{}; });
    }
    std::ranges::stable_sort(frames_, {},
                             [&](SliceIndex frame) { return std::pair(trace_.start[frame], -trace_.duration(frame)); });
    nodes_[0].time += trace_.duration(slice);
    std::size_t node = 0;
    for (const SliceIndex frame : frames_) node = descend(node, frame, trace_.duration(slice));
    return node;
  }

  void addActivity(SliceIndex activity) {
    std::size_t node = addFramesAround(activity);
    for (const SliceIndex operation : std::views::reverse(operators_.launchedIn(activity)))
      node = descend(node, operation, trace_.duration(activity));
    descend(node, activity, trace_.duration(activity));
  }

  /// Lanes come outermost first, so a parent has its node before its children need it.
  void addOperators(const Track& track, const Scope& scope) {
    std::vector<std::size_t> nodeOf(track.slices.size());  // 0 outside the scope
    for (const Lane lane : track.lanes | std::views::take(kDeepestOwner)) {
      for (const SliceIndex slice : lane.indices()) {
        const SliceIndex parent = trace_.parent[slice];
        std::size_t around = parent != kNoSlice ? nodeOf[parent - track.slices.first] : 0;
        if (around == 0 && !scope.includesHostTime(trace_.start[slice])) continue;
        if (around == 0) around = addFramesAround(slice);
        nodeOf[slice - track.slices.first] = descend(around, slice, trace_.duration(slice));
      }
    }
  }

  const Trace& trace_;
  OwnerFinder finders_[3];
  OwnerFinder operators_;
  std::set<std::string_view> stepNames_;
  StringPool names_;
  std::vector<std::optional<StringId>> frameNames_;  // by label
  std::vector<Node> nodes_;                          // the first is the root
  std::vector<SliceIndex> frames_;
};

}  // namespace

Table stackTable(const Trace& trace, const Scope& scope) {
  return StackTree(trace, scope).table();
}

}  // namespace tb
