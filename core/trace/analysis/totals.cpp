#include "core/trace/analysis/totals.h"

#include <algorithm>
#include <unordered_map>

#include "core/trace/analysis/owners.h"
#include "core/trace/store/classify.h"

namespace tb {
namespace {

class Totaller {
 public:
  Totaller(const Trace& trace, SliceKind kind, const Scope& scope, const Grouping* grouping)
      : trace_(trace), kind_(kind), scope_(scope), grouping_(grouping), rowOfLabel_(trace.labels.size(), kUnseen) {}

  std::vector<Total> run() && {
    for (const Track& track : trace_.tracks) {
      if (track.kind != kind_ && !(kind_ == SliceKind::Annotation && track.kind == SliceKind::Other)) continue;
      if (kind_ == SliceKind::Kernel) {
        for (const SliceIndex slice : track.slices.indices()) {
          if (scope_.includesActivity(trace_, slice)) count(slice);
        }
        continue;
      }
      for (const Lane lane : track.lanes) {
        for (const TimeRange window : scope_.host) countHostSlices(lane, window);
      }
    }
    if (kind_ != SliceKind::Kernel) addGpuTimes();
    for (std::size_t row = 0; row < totals_.size(); ++row) {
      std::vector<Nanoseconds>& all = lengths_[row];
      totals_[row].self = std::max<Nanoseconds>(0, totals_[row].self);
      if (all.empty()) continue;
      totals_[row].work = trace_.labelOf(totals_[row].longest).work;
      std::ranges::nth_element(all, all.begin() + std::ssize(all) / 2);
      totals_[row].median = all[all.size() / 2];
    }
    std::erase_if(totals_, [](const Total& total) { return total.count == 0 && total.gpuTotal == 0; });
    std::ranges::sort(totals_, [](const Total& a, const Total& b) {
      return std::tie(b.gpuSelf, b.self, a.name) < std::tie(a.gpuSelf, a.self, b.name);
    });
    return std::move(totals_);
  }

 private:
  static constexpr std::size_t kNoRow = -1;
  static constexpr std::size_t kUnseen = -2;

  std::size_t rowNamed(const std::string& name, SliceKind kind) {
    const auto [found, isNew] = rowOfName_.try_emplace(name, totals_.size());
    if (isNew) {
      totals_.push_back({.name = name, .shortName = shortName(kind, name), .kind = kind, .work = classify(kind, name)});
      lengths_.emplace_back();
    }
    return found->second;
  }

  std::size_t rowOf(SliceIndex slice) {
    const LabelId label = trace_.label[slice];
    const Grouping::By by = grouping_ != nullptr ? grouping_->by : Grouping::By::Label;
    const std::uint64_t more = by == Grouping::By::Label  ? 0
                               : by == Grouping::By::Path ? pathAround(slice)
                                                          : static_cast<std::uint64_t>(trace_.arguments[slice]);
    std::size_t& row =
        more == 0 ? rowOfLabel_[label] : rowOfKey_.try_emplace(more << 32U | label, kUnseen).first->second;
    if (row == kUnseen) {
      const auto name = grouping_ != nullptr ? grouping_->nameOf(slice) : trace_.name(slice);
      row = name ? rowNamed(*name, trace_.kind(slice)) : kNoRow;
    }
    return row;
  }

  /// A number for the labels of the slices around one; 0 for none.
  std::uint64_t pathAround(SliceIndex slice) {
    std::uint64_t path = 0;
    SliceIndex outer = trace_.parent[slice];
    for (std::size_t depth = 0; outer != kNoSlice && depth < kDeepestOwner; outer = trace_.parent[outer], ++depth)
      path = paths_.try_emplace(path << 32U | trace_.label[outer], paths_.size() + 1).first->second;
    return path;
  }

  /// The nearest slice around one that has a row, or kNoSlice.
  SliceIndex countedParentOf(SliceIndex slice) {
    SliceIndex outer = trace_.parent[slice];
    for (std::size_t depth = 0; grouping_ != nullptr && outer != kNoSlice && rowOf(outer) == kNoRow; ++depth)
      outer = depth < kDeepestOwner ? trace_.parent[outer] : kNoSlice;
    return outer;
  }

  void count(SliceIndex slice) {
    const std::size_t row = rowOf(slice);
    Total& total = totals_[row];
    const Nanoseconds length = trace_.duration(slice);
    total.count += 1;
    total.total += length;
    total.self += length;
    if (total.longest == kNoSlice || length > trace_.duration(total.longest)) total.longest = slice;
    lengths_[row].push_back(length);
  }

  /// Counts a lane's slices in the window. A later slice still reduces the self time of a parent that started in it.
  void countHostSlices(Lane lane, TimeRange window) {
    for (SliceIndex slice = trace_.startingIn(lane, window).first; slice < lane.last; ++slice) {
      if (grouping_ != nullptr && rowOf(slice) == kNoRow) {
        if (trace_.start[slice] >= window.end) break;
        continue;
      }
      const SliceIndex parent = countedParentOf(slice);
      const bool parentCounts =
          parent != kNoSlice && window.begin <= trace_.start[parent] && trace_.start[parent] < window.end;
      if (trace_.start[slice] < window.end) {
        count(slice);
      } else if (!parentCounts) {
        break;
      }
      if (!parentCounts) continue;
      const std::size_t row = rowOf(parent);
      totals_[row].self -= std::min(trace_.end(slice), trace_.end(parent)) - trace_.start[slice];
    }
  }

  void addGpuTimes() {
    OwnerFinder finder(trace_, kind_);
    std::vector<std::size_t> rows;  // innermost first
    for (const Device& device : trace_.devices) {
      for (const SliceIndex activity : device.activities) {
        if (!scope_.includesActivity(trace_, activity)) continue;
        rows.clear();
        const auto add = [&](std::size_t row) {
          if (row != kNoRow && std::ranges::find(rows, row) == rows.end()) rows.push_back(row);
        };
        for (const SliceIndex owner : finder.launchedIn(activity)) add(rowOf(owner));
        if (rows.empty() && grouping_ == nullptr) {
          for (const std::string& name : finder.namedOn(activity)) add(rowNamed(name, kind_));
        }
        for (const std::size_t row : rows) totals_[row].gpuTotal += trace_.duration(activity);
        if (!rows.empty()) totals_[rows.front()].gpuSelf += trace_.duration(activity);
      }
    }
  }

  const Trace& trace_;
  SliceKind kind_;
  const Scope& scope_;
  const Grouping* grouping_;  // null for rows by name
  std::vector<Total> totals_;
  std::vector<std::vector<Nanoseconds>> lengths_;  // by row
  std::vector<std::size_t> rowOfLabel_;
  std::unordered_map<std::uint64_t, std::size_t> rowOfKey_;
  std::unordered_map<std::uint64_t, std::uint64_t> paths_;
  std::unordered_map<std::string, std::size_t> rowOfName_;
};

}  // namespace

std::vector<Total> totalsByName(const Trace& trace, SliceKind kind, const Scope& scope) {
  return Totaller(trace, kind, scope, nullptr).run();
}

std::vector<Total> totalsBy(const Trace& trace, SliceKind kind, const Scope& scope, const Grouping& grouping) {
  return Totaller(trace, kind, scope, &grouping).run();
}

std::vector<Total> totalsByClass(const Trace& trace, const Scope& scope) {
  return totalsBy(trace, trace.devices.empty() ? SliceKind::Operator : SliceKind::Kernel, scope,
                  {.nameOf = [&](SliceIndex slice) { return std::string(nameOf(trace.labelOf(slice).work)); }});
}

}  // namespace tb
