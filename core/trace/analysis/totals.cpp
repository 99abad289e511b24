#include "core/trace/analysis/totals.h"

#include <algorithm>
#include <unordered_map>

#include "core/trace/analysis/owners.h"

namespace tb {
namespace {

class Totaller {
 public:
  Totaller(const Trace& trace, SliceKind kind, const Scope& scope)
      : trace_(trace), kind_(kind), scope_(scope), rowOfLabel_(trace.labels.size(), kNoRow) {}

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
      std::ranges::nth_element(all, all.begin() + std::ssize(all) / 2);
      totals_[row].median = all[all.size() / 2];
    }
    std::ranges::sort(
        totals_, [](const Total& a, const Total& b) { return std::tie(b.self, a.name) < std::tie(a.self, b.name); });
    return std::move(totals_);
  }

 private:
  static constexpr std::size_t kNoRow = -1;

  std::size_t rowNamed(const std::string& name, SliceKind kind) {
    const auto [found, isNew] = rowOfName_.try_emplace(name, totals_.size());
    if (isNew) {
      totals_.push_back({.name = name, .shortName = shortName(kind, name), .kind = kind, .work = classify(kind, name)});
      lengths_.emplace_back();
    }
    return found->second;
  }

  std::size_t rowOf(SliceIndex slice) {
    std::size_t& row = rowOfLabel_[trace_.label[slice]];
    if (row == kNoRow) row = rowNamed(trace_.name(slice), trace_.kind(slice));
    return row;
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
      const SliceIndex parent = trace_.parent[slice];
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
          if (std::ranges::find(rows, row) == rows.end()) rows.push_back(row);
        };
        for (const SliceIndex owner : finder.launchedIn(activity)) add(rowOf(owner));
        if (rows.empty()) {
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
  std::vector<Total> totals_;
  std::vector<std::vector<Nanoseconds>> lengths_;  // by row
  std::vector<std::size_t> rowOfLabel_;
  std::unordered_map<std::string, std::size_t> rowOfName_;
};

}  // namespace

std::vector<Total> totalsByName(const Trace& trace, SliceKind kind, const Scope& scope) {
  return Totaller(trace, kind, scope).run();
}

}  // namespace tb
