#pragma once

#include <algorithm>
#include <vector>

namespace tb {

/// A stable sort in O(n log r) for r ascending runs. Profilers write a few long runs, which std::sort cannot exploit.
template <typename T, typename Less>
void sortRuns(std::vector<T>& items, Less less) {
  using Iterator = typename std::vector<T>::iterator;
  std::vector<Iterator> bounds{items.begin()};
  while (bounds.back() != items.end()) bounds.push_back(std::is_sorted_until(bounds.back(), items.end(), less));
  const std::size_t runs = bounds.size() - 1;
  for (std::size_t width = 1; width < runs; width *= 2) {
    for (std::size_t run = 0; run + width < runs; run += 2 * width) {
      const Iterator middle = bounds[run + width];
      // Only where the two overlap does anything move.
      const Iterator first = std::upper_bound(bounds[run], middle, *middle, less);
      const Iterator last = std::lower_bound(middle, bounds[std::min(runs, run + 2 * width)], *(middle - 1), less);
      std::inplace_merge(first, middle, last, less);
    }
  }
}

}  // namespace tb
