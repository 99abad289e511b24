#pragma once

// The collector compiles this folder too, on nodes without the rest of core, so it uses only the C++ library.

#include <cstdint>
#include <string_view>

namespace tb {

/// What an NVTX range's text says. PyTorch writes `aten::mm, seq = 0, op_id = 1, sizes = [[4, 4], [4, 4]], …`.
struct RangeLabel {
  std::string_view name;
  std::string_view sizes;      // a JSON array of arrays of numbers, or empty
  std::int64_t sequence = -1;  // shared by an operator and its backward function
  bool isOperator = false;

  /// The dotted path in "nn.Module: layers.0", or empty.
  std::string_view module() const;
};

RangeLabel parseLabel(std::string_view text);

}  // namespace tb
