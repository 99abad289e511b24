#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "core/document/value.h"

namespace tb {

enum class Goal { Latency, Throughput, Memory, TotalTime, FirstToken, Token };

/// The figures that limits apply to. What was not measured is empty.
struct LimitedFigures {
  std::optional<double> stepMs;
  std::optional<std::int64_t> peakBytes;
  std::optional<double> firstTokenMs = {};
  std::optional<double> tokenMs = {};
};

/// The goal that the winner is chosen by, and the limits that it must meet.
struct Objective {
  Goal goal = Goal::Latency;
  std::optional<double> mostLatencyMs = {};
  std::optional<std::int64_t> mostMemoryBytes = {};
  std::optional<std::int64_t> steps = {};  // the job's length, for TotalTime
  std::optional<double> mostFirstTokenMs = {};
  std::optional<double> mostTokenMs = {};

  bool isAboutAToken() const { return goal == Goal::FirstToken || goal == Goal::Token; }
  bool needsGeneration() const { return isAboutAToken() || mostFirstTokenMs || mostTokenMs; }

  /// Reads an objective, with defaults for missing keys.
  static Objective fromValue(const Value& value);
  Value toValue() const;

  /// The largest relative excess over the limits: 0 if all are met, infinite if a limited figure is unknown.
  double excess(const LimitedFigures& figures) const;

  bool operator==(const Objective&) const = default;
};

/// The goal's name in result.json: "latency", "throughput", "memory", "total_time", "first_token" or "token".
std::string_view nameOf(Goal goal);

}  // namespace tb
