#pragma once

#include <array>
#include <string>
#include <vector>

#include "core/analysis/names.h"
#include "core/analysis/scope.h"

namespace tb {

/// Gaps between activities, by why the later one had not started. These are Holistic Trace Analysis's causes.
struct IdleTime {
  Nanoseconds hostWait = 0;    // it had not been launched
  Nanoseconds kernelWait = 0;  // it was queued, and the gap is under 30 µs
  Nanoseconds other = 0;       // it was queued: it waited for an event or another stream

  Nanoseconds total() const { return hostWait + kernelWait + other; }
};

struct StreamIdle {
  std::size_t track = 0;
  std::int64_t activities = 0;
  IdleTime idle = {};  // an overlap counts as a negative gap
};

/// Each time is the length of a union. `span` is compute + exposedCommunication + exposedCopy + idle.
struct GpuTime {
  Nanoseconds span = 0;  // the scope's; for a whole trace, from the device's first activity to its last
  Nanoseconds compute = 0;
  Nanoseconds communication = 0;
  Nanoseconds copy = 0;
  Nanoseconds exposedCommunication = 0;  // while nothing computes
  Nanoseconds exposedCopy = 0;           // while no kernel runs
  IdleTime idle;
  /// Adds up to the busy time: a moment goes to compute before communication, and that before copies.
  std::array<Nanoseconds, kWorkClasses> byClass{};

  Nanoseconds busy() const { return compute + exposedCommunication + exposedCopy; }
  /// The share of the communication during which something computes; empty without communication.
  std::optional<double> overlap() const;
  GpuTime& operator+=(const GpuTime& more);
};

struct DeviceTime {
  GpuTime time;
  std::vector<StreamIdle> streams;
  std::vector<TimeRange> hostWaits;  // in order, within the scope
};

/// One for each of Trace::devices.
std::vector<DeviceTime> deviceTimes(const Trace& trace, const Scope& scope);
GpuTime sumOf(const std::vector<DeviceTime>& devices);

/// The mean over the devices, for each of Trace::steps.
std::vector<Nanoseconds> busyByStep(const Trace& trace);

}  // namespace tb
