#pragma once

#include <array>
#include <string>
#include <vector>

#include "core/trace/analysis/names.h"
#include "core/trace/analysis/scope.h"

namespace tb {

/// GPU idle time, by why the next activity had not started. The causes are those of Holistic Trace Analysis.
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

/// A GPU's time, counting overlapping work once. `span` is compute + exposedCommunication + exposedCopy + idle.
struct GpuTime {
  Nanoseconds span = 0;  // the scope's; for a whole trace, from the device's first activity to its last
  Nanoseconds compute = 0;
  Nanoseconds communication = 0;
  Nanoseconds copy = 0;
  Nanoseconds exposedCommunication = 0;  // while nothing computes
  Nanoseconds exposedCopy = 0;           // while no kernel runs
  IdleTime idle;
  /// The busy time by class. Overlaps go to compute first, then to communication, then to copies.
  std::array<Nanoseconds, kWorkClasses> byClass{};

  Nanoseconds busy() const { return compute + exposedCommunication + exposedCopy; }
  /// The fraction of communication that overlaps compute; empty without communication.
  std::optional<double> overlap() const;
  GpuTime& operator+=(const GpuTime& more);
};

struct DeviceTime {
  GpuTime time;
  std::vector<StreamIdle> streams;
  std::vector<TimeRange> hostWaits;  // in order, within the scope
};

/// The time breakdown of each of Trace::devices.
std::vector<DeviceTime> deviceTimes(const Trace& trace, const Scope& scope);
GpuTime sumOf(const std::vector<DeviceTime>& devices);

/// The GPU busy time of each of Trace::steps, averaged over the devices.
std::vector<Nanoseconds> busyByStep(const Trace& trace);

}  // namespace tb
