#include "core/measure/schedule/forecast.h"

#include <cmath>

#include <fmt/core.h>

#include "core/base/units.h"
#include "core/measure/schedule/device_scheduler.h"
#include "core/settings/sections/module_entries.h"

namespace tb {
namespace {

/// The passes that each process spends on preparing, checking, warming up or tracing.
constexpr double kPassesInEachLoad = 8;
constexpr double kConfirmingLoads = 3;
/// Disk space for one candidate's output sketches and trace, for a model with a few hundred tensors.
constexpr double kCandidateDiskBytes = 16 << 20;

std::string bytes(std::int64_t count) {
  return formatBytes(static_cast<double>(count));
}

template <typename Predicate>
std::size_t countPending(const RunResult& result, Predicate matches) {
  return static_cast<std::size_t>(std::ranges::count_if(result.candidates, [&](const CandidateResult& one) {
    return one.status == Status::Pending && matches(one.settings);
  }));
}

std::string time(const RunResult& result, const Sizing& sizing, std::size_t count, bool onGpu) {
  const auto candidates = static_cast<double>(count);
  const Turn turn = Turn::of(sizing.passSeconds, onGpu);
  const double round = candidates * turn.seconds(sizing.passSeconds);
  const double timing =
      std::clamp(result.conditions.get(keys::measure::budget_s), kMinRounds * round, kMaxRounds * round);
  const double loads = 2 * candidates + kConfirmingLoads;
  const double seconds = loads * (sizing.loadSeconds + kPassesInEachLoad * sizing.passSeconds) + 1.5 * timing;
  const std::size_t compiled =
      countPending(result, [](const Settings& one) { return compilesAnywhere(one) || one.isChanged(keys::runtime); });
  return fmt::format("Expect about {}{}.", formatSeconds(std::ceil(seconds)),
                     compiled > 0 ? ", and the time to compile " + counted(compiled, "candidate") : "");
}

std::string memory(const Sizing& sizing, std::size_t count, bool onGpu) {
  const auto& [room, footprint] = std::tie(sizing.room, sizing.footprint);
  const std::string each = fmt::format("A candidate needs about {} of {}", bytes(footprint.deviceBytes),
                                       onGpu ? "the GPU's memory" : "memory");
  if (!room.deviceBytes) return each + ".";
  const std::string given = fmt::format("{}, and {} is free", each, bytes(*room.deviceBytes));
  const DeviceScheduler scheduler(room);
  const auto holdsParked = [&](std::size_t number) {
    if (!footprint.parkedDeviceBytes) return false;
    std::vector<Footprint> all(number, {*footprint.parkedDeviceBytes, footprint.parkedHostBytes});
    all.front().deviceBytes = footprint.deviceBytes;
    return scheduler.holdsAtOnce(all);
  };
  std::size_t together = count;
  while (together > 1 && !scheduler.holdsAtOnce(std::vector(together, footprint)) && !holdsParked(together)) --together;
  if (together < std::min<std::size_t>(count, 2)) {
    return fmt::format(
        "{}. {}, so each sample takes a new process, which is far slower.", given,
        room.exclusive ? "The GPU takes one process at a time" : "No two candidates fit in memory together");
  }
  const std::string groups = together < count ? fmt::format(", {} at a time", together) : "";
  if (scheduler.holdsAtOnce(std::vector(together, footprint)))
    return given + (groups.empty() ? "" : ": they run") + groups + ".";
  const auto parked = static_cast<std::int64_t>(together) * footprint.parkedHostBytes;
  return fmt::format("{}: waiting candidates are parked{}{}.", given,
                     onGpu ? fmt::format(" in {} of the host's memory", bytes(parked)) : "", groups);
}

std::string disk(const RunResult& result, const Sizing& sizing, std::size_t count) {
  const std::size_t exports = countPending(result, [](const Settings& one) { return one.isChanged(keys::runtime); });
  const double needed = static_cast<double>(count) * kCandidateDiskBytes +
                        static_cast<double>(exports) * static_cast<double>(sizing.weightBytes);
  return fmt::format("Files take up to {} of disk besides the compile cache{}.", formatBytes(needed),
                     sizing.room.diskBytes ? fmt::format(", and {} is free", bytes(*sizing.room.diskBytes)) : "");
}

}  // namespace

std::string forecast(const RunResult& result, const Sizing& sizing, bool onGpu) {
  // A search keeps to its budget, and holds one candidate at a time beside the baseline.
  if (result.search) return memory(sizing, 2, onGpu) + " " + disk(result, sizing, 2);
  const std::size_t count = countPending(result, [](const Settings&) { return true; });
  return join({time(result, sizing, count, onGpu), memory(sizing, count, onGpu), disk(result, sizing, count)}, " ");
}

}  // namespace tb
