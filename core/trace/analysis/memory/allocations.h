#pragma once

#include <string>
#include <vector>

#include "core/trace/analysis/scope.h"

namespace tb {

/// In the order in which they are stacked, the longest-lived first.
enum class MemoryCategory : std::uint8_t {
  Earlier,  // allocated before the recording
  Weights,
  OptimizerState,
  Inputs,
  GraphPools,
  Gradients,
  Activations,
  Temporaries,
  Other
};
inline constexpr std::size_t kMemoryCategories = static_cast<std::size_t>(MemoryCategory::Other) + 1;
std::string_view nameOf(MemoryCategory category);

/// A block's life, in indices of its counter's events.
struct Allocation {
  std::size_t made = 0;
  std::size_t freed = 0;  // the number of events, if it never was
  MemoryCategory category = MemoryCategory::Other;
  SliceIndex operation = kNoSlice;  // the outermost of ATen's that made it, or else the innermost
  SliceIndex module = kNoSlice;
};

/// Of the series that have their allocations, the GPU's with the highest peak, or else the host's. Null if none has.
const Counter* fullestMemory(const Trace& trace);

/// Pairs the counter's allocations with their frees, and gives each a category by the phases in which those happened.
std::vector<Allocation> allocationsOf(const Trace& trace, const Counter& memory);

}  // namespace tb
