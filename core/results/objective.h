#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "core/document/value.h"

namespace tb {

enum class Goal { Latency, Throughput, Memory, TotalTime };

/// The goal that the winner is chosen by, and the limits that it must meet.
struct Objective {
  Goal goal = Goal::Latency;
  std::optional<double> mostLatencyMs = {};
  std::optional<std::int64_t> mostMemoryBytes = {};
  std::optional<std::int64_t> steps = {};  // the job's length, for TotalTime

  /// Reads an objective, with defaults for missing keys.
  static Objective fromValue(const Value& value);
  Value toValue() const;

  /// The larger relative excess over the two limits: 0 if both are met, infinite if a limited figure is unknown.
  double excess(std::optional<double> stepMs, std::optional<std::int64_t> peakBytes) const;

  bool operator==(const Objective&) const = default;
};

/// The goal's name in result.json: "latency", "throughput", "memory" or "total_time".
std::string_view nameOf(Goal goal);

}  // namespace tb
