#include "core/results/objective.h"

#include <algorithm>
#include <limits>

namespace tb {

Objective Objective::fromValue(const Value& value) {
  Objective objective{Goal::Latency, value["max_latency_ms"].number(), value["max_memory_bytes"].integer(),
                      value["steps"].integer()};
  for (const Goal goal : {Goal::Throughput, Goal::Memory, Goal::TotalTime}) {
    if (value["goal"].text() == nameOf(goal)) objective.goal = goal;
  }
  return objective;
}

Value Objective::toValue() const {
  return Value::map({{"goal", nameOf(goal)},
                     {"max_latency_ms", mostLatencyMs},
                     {"max_memory_bytes", mostMemoryBytes},
                     {"steps", steps}});
}

double Objective::excess(std::optional<double> stepMs, std::optional<std::int64_t> peakBytes) const {
  const auto over = [](std::optional<double> figure, std::optional<double> limit) {
    return !limit ? 0 : figure ? std::max(0.0, *figure / *limit - 1) : std::numeric_limits<double>::infinity();
  };
  return std::max(over(stepMs, mostLatencyMs), over(peakBytes, mostMemoryBytes));
}

std::string_view nameOf(Goal goal) {
  switch (goal) {
    case Goal::Throughput: return "throughput";
    case Goal::Memory: return "memory";
    case Goal::TotalTime: return "total_time";
    case Goal::Latency: break;
  }
  return "latency";
}

}  // namespace tb
