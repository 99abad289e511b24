#include "ui/timeline/slice_search.h"

#include "ui/base/strings.h"

namespace tb::ui {
namespace {

/// Orders a section's slices in time.
using Place = std::pair<Nanoseconds, SliceIndex>;

/// The nearest match in a direction. A lane's matches are contiguous and in time order, so each takes one search.
std::optional<SliceIndex> nearestMatch(const Section& section, Place from, int direction) {
  const Trace& trace = section.trace();
  const auto placeOf = [&](SliceIndex slice) { return Place(trace.start[slice], slice); };
  std::optional<Place> best;
  for (const Track& track : trace.tracks) {
    for (const Lane lane : track.lanes) {
      const auto first = std::ranges::lower_bound(*section.matches, lane.first);
      const auto last = std::ranges::lower_bound(*section.matches, lane.last);
      if (direction > 0) {
        const auto after = std::ranges::upper_bound(first, last, from, {}, placeOf);
        if (after != last) best = std::min(best.value_or(placeOf(*after)), placeOf(*after));
      } else if (const auto after = std::ranges::lower_bound(first, last, from, {}, placeOf); after != first) {
        best = std::max(best.value_or(placeOf(after[-1])), placeOf(after[-1]));
      }
    }
  }
  return best ? std::optional(best->second) : std::nullopt;
}

}  // namespace

std::size_t searchSlices(Scene& scene, const QString& text) {
  std::size_t count = 0;
  for (Section& section : scene.sections) {
    section.matches.reset();
    if (text.isEmpty()) continue;
    const Trace& trace = section.trace();
    const auto wanted = byLabel(trace, [&](SliceKind kind, std::string_view name) -> char {
      return qs(name).contains(text, Qt::CaseInsensitive) ||
             qs(shortName(kind, name)).contains(text, Qt::CaseInsensitive);
    });
    std::vector<SliceIndex>& matches = section.matches.emplace();
    for (SliceIndex slice = 0; slice < trace.size(); ++slice) {
      if (wanted[trace.label[slice]] != 0) matches.push_back(slice);
    }
    count += matches.size();
  }
  return count;
}

std::optional<SliceRef> nextMatch(const Scene& scene, std::optional<SliceRef> from, int direction) {
  const std::size_t count = scene.sections.size();
  if (count == 0 || !scene.sections.front().matches) return std::nullopt;
  std::size_t section = from ? from->section : 0;
  Place place = from ? Place(scene.sections[section].trace().start[from->slice], from->slice)
                     : Place(scene.window.timeAt(kGutterWidth) + scene.sections.front().shown.origin - 1, kNoSlice);
  for (std::size_t tried = 0; tried <= count; ++tried) {
    if (const auto slice = nearestMatch(scene.sections[section], place, direction)) return SliceRef{section, *slice};
    section = (section + (direction > 0 ? 1 : count - 1)) % count;
    place = {direction > 0 ? std::numeric_limits<Nanoseconds>::min() : std::numeric_limits<Nanoseconds>::max(), 0};
  }
  return std::nullopt;
}

}  // namespace tb::ui
