#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/document/value.h"

namespace tb {

/// The GPU while one candidate was timed. Whatever could not be read is empty.
struct DeviceHealth {
  std::optional<double> deviceMs;      // a step, between two CUDA events
  std::optional<double> energyJoules;  // a step, for the whole board
  std::optional<std::int64_t> lowestClockMhz;
  std::optional<std::int64_t> highestClockMhz;
  std::optional<std::vector<std::string>> throttling;  // "power_cap", "thermal", "hardware_slowdown", "power_brake"
  std::optional<std::int64_t> otherProcesses;          // the most at one time

  static DeviceHealth fromValue(const Value& value);
  /// Null if nothing was read.
  Value toValue() const;

  bool operator==(const DeviceHealth&) const = default;
};

}  // namespace tb
