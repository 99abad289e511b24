#include "core/results/device_health.h"

namespace tb {

DeviceHealth DeviceHealth::fromValue(const Value& value) {
  DeviceHealth health;
  health.deviceMs = value["device_ms"].number();
  health.energyJoules = value["energy_j"].number();
  if (const auto& clocks = value["clock_mhz"].items(); clocks.size() == 2) {
    health.lowestClockMhz = clocks[0].integer();
    health.highestClockMhz = clocks[1].integer();
  }
  if (value["throttling"].isList()) health.throttling = value["throttling"].texts();
  health.otherProcesses = value["other_processes"].integer();
  health.busyProcesses = value["busy_processes"].integer();
  return health;
}

Value DeviceHealth::toValue() const {
  if (*this == DeviceHealth()) return {};
  return Value::map({{"device_ms", deviceMs},
                     {"energy_j", energyJoules},
                     {"clock_mhz", lowestClockMhz ? Value::list({lowestClockMhz, highestClockMhz}) : Value()},
                     {"throttling", throttling},
                     {"other_processes", otherProcesses},
                     {"busy_processes", busyProcesses}});
}

}  // namespace tb
