#include "core/analysis/totals.h"

#include <algorithm>
#include <unordered_map>

namespace tb {
namespace {

/// For each of `slices`, which this sorts, its length less that of the ones directly inside it.
std::vector<Nanoseconds> selfTimes(const Trace& trace, std::vector<SliceIndex>& slices) {
  const auto order = [&](SliceIndex slice) {
    return std::tuple(trace.track[slice], trace.start[slice], -trace.duration[slice], slice);
  };
  std::sort(slices.begin(), slices.end(), [&](SliceIndex a, SliceIndex b) { return order(a) < order(b); });
  std::vector<Nanoseconds> self(slices.size());
  std::vector<std::size_t> open;
  for (std::size_t i = 0; i < slices.size(); ++i) {
    const SliceIndex slice = slices[i];
    self[i] = trace.duration[slice];
    if (trace.kind[slice] != SliceKind::Operator) continue;
    while (!open.empty() && (trace.track[slices[open.back()]] != trace.track[slice] ||
                             trace.end(slices[open.back()]) <= trace.start[slice])) {
      open.pop_back();
    }
    if (!open.empty())
      self[open.back()] -= std::min(trace.end(slice), trace.end(slices[open.back()])) - trace.start[slice];
    open.push_back(i);
  }
  return self;
}

}  // namespace

std::vector<Total> totalsByName(const Trace& trace, SliceKind kind, std::optional<TimeRange> range) {
  std::vector<SliceIndex> slices;
  for (SliceIndex slice = 0; slice < trace.size(); ++slice) {
    if (trace.kind[slice] == kind) slices.push_back(slice);
  }
  const std::vector<Nanoseconds> self = selfTimes(trace, slices);

  std::vector<Total> totals;
  std::vector<std::vector<Nanoseconds>> lengths;
  std::unordered_map<StringId, std::size_t> rows;
  for (std::size_t i = 0; i < slices.size(); ++i) {
    const SliceIndex slice = slices[i];
    if (range && (trace.start[slice] < range->begin || trace.start[slice] >= range->end)) continue;
    const auto [row, isNew] = rows.try_emplace(trace.name[slice], totals.size());
    if (isNew) {
      const std::string& name = trace.strings[trace.name[slice]];
      totals.push_back(
          {.name = name, .shortName = shortName(kind, name), .work = classify(kind, name), .longest = slice});
      lengths.emplace_back();
    }
    Total& total = totals[row->second];
    total.count += 1;
    total.total += trace.duration[slice];
    total.self += std::max<Nanoseconds>(0, self[i]);
    if (trace.duration[slice] > trace.duration[total.longest]) total.longest = slice;
    lengths[row->second].push_back(trace.duration[slice]);
  }
  for (std::size_t row = 0; row < totals.size(); ++row) {
    std::vector<Nanoseconds>& all = lengths[row];
    std::nth_element(all.begin(), all.begin() + std::ssize(all) / 2, all.end());
    totals[row].median = all[all.size() / 2];
  }
  std::sort(totals.begin(), totals.end(),
            [](const Total& a, const Total& b) { return std::tie(b.self, a.name) < std::tie(a.self, b.name); });
  return totals;
}

}  // namespace tb
