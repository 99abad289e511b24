#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/document/value.h"

namespace tb {

/// GPU readings taken while one candidate was timed. Those that could not be read are empty.
struct DeviceHealth {
  std::optional<double> deviceMs;      // per step, between two CUDA events
  std::optional<double> energyJoules;  // per step, for the whole board
  std::optional<std::int64_t> lowestClockMhz;
  std::optional<std::int64_t> highestClockMhz;
  std::optional<std::vector<std::string>> throttling;  // "power_cap", "thermal", "hardware_slowdown", "power_brake"
  std::optional<std::int64_t> otherProcesses;          // the most on the GPU at one time
  std::optional<std::int64_t> busyProcesses = {};      // those of them that were running kernels

  static DeviceHealth fromValue(const Value& value);
  /// Serializes the readings; null if there are none.
  Value toValue() const;

  bool operator==(const DeviceHealth&) const = default;
};

}  // namespace tb
