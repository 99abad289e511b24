#include "core/results/objective.h"

#include <algorithm>
#include <limits>

namespace tb {

Objective Objective::fromValue(const Value& value) {
  Objective objective{Goal::Latency,
                      value["max_latency_ms"].number(),
                      value["max_memory_bytes"].integer(),
                      value["steps"].integer(),
                      value["max_first_token_ms"].number(),
                      value["max_token_ms"].number()};
  for (const Goal goal : {Goal::Throughput, Goal::Memory, Goal::TotalTime, Goal::FirstToken, Goal::Token}) {
    if (value["goal"].text() == nameOf(goal)) objective.goal = goal;
  }
  return objective;
}

Value Objective::toValue() const {
  return Value::map({{"goal", nameOf(goal)},
                     {"max_latency_ms", mostLatencyMs},
                     {"max_memory_bytes", mostMemoryBytes},
                     {"max_first_token_ms", mostFirstTokenMs},
                     {"max_token_ms", mostTokenMs},
                     {"steps", steps}});
}

double Objective::excess(const LimitedFigures& figures) const {
  const auto over = [](std::optional<double> figure, std::optional<double> limit) {
    return !limit ? 0 : figure ? std::max(0.0, *figure / *limit - 1) : std::numeric_limits<double>::infinity();
  };
  return std::max({over(figures.stepMs, mostLatencyMs), over(figures.peakBytes, mostMemoryBytes),
                   over(figures.firstTokenMs, mostFirstTokenMs), over(figures.tokenMs, mostTokenMs)});
}

std::string_view nameOf(Goal goal) {
  switch (goal) {
    case Goal::Throughput: return "throughput";
    case Goal::Memory: return "memory";
    case Goal::TotalTime: return "total_time";
    case Goal::FirstToken: return "first_token";
    case Goal::Token: return "token";
    case Goal::Latency: break;
  }
  return "latency";
}

}  // namespace tb
