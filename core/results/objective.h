#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "core/document/value.h"

namespace tb {

enum class Goal { Latency, Throughput, Memory, TotalTime };

/// What a winner is best at, and the limits that it must keep to.
struct Objective {
  Goal goal = Goal::Latency;
  std::optional<double> mostLatencyMs = {};
  std::optional<std::int64_t> mostMemoryBytes = {};
  std::optional<std::int64_t> steps = {};  // of the job, for TotalTime

  /// Whatever is absent has its default.
  static Objective fromValue(const Value& value);
  Value toValue() const;

  /// By what share the worse of the two exceeds its limit: 0 within them, and infinite for an unknown figure.
  double excess(std::optional<double> stepMs, std::optional<std::int64_t> peakBytes) const;

  bool operator==(const Objective&) const = default;
};

/// "latency", "throughput", "memory" or "total_time".
std::string_view nameOf(Goal goal);

}  // namespace tb
