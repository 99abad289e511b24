#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/document/value.h"

namespace tb {

struct BatchPoint {
  std::int64_t batchSize = 0;
  double medianMs = 0;
  double throughput = 0;  // samples a second
  std::optional<std::int64_t> peakMemoryBytes;
  std::optional<double> firstTokenMs = {};  // this and the rest are for generation
  std::optional<double> tokenMs = {};
  std::optional<double> tokensPerSecond = {};
};

/// What `tune` adds to a result.
struct SearchRecord {
  bool exhaustive = false;
  bool finished = false;               // it ran out of candidates, rather than of time
  double spentSeconds = 0;             // in total, including resumed runs
  std::vector<BatchPoint> sweep = {};  // by batch size, with the winner's settings
  std::string sweepEnd = {};           // "saturated", "memory", "limit", "budget", "fixed_size" or "failed"
  std::optional<std::int64_t> bestBatchSize = {};
  bool wasRepair = false;  // it only repaired one candidate, and the last one is the outcome

  static SearchRecord fromValue(const Value& value);
  Value toValue() const;
};

}  // namespace tb
