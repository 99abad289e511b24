#pragma once

#include <array>

#include "core/machines/machine.h"

namespace tb {

/// The candidate to recheck: `asked`, or the winner if that is empty. Throws Error if there is no such candidate.
std::string choiceIn(const RunResult& result, const std::string& asked);

/// What `tunebench check` tolerates. The limits are fractions of the stored figures, for the same kind of device only.
struct RegressionLimits {
  bool unchecked = false;
  std::optional<double> slowdown = {};
  std::optional<double> memoryGrowth = {};
};

/// The request that measures `choice` again, with the baseline and the rivals that were fully timed without a fallback.
RunRequest recheckRequest(RunResult result, const std::string& choice, const fs::path& resultFolder,
                          const RegressionLimits& allowed);

/// One figure of the chosen candidate, in the stored result and in the new one.
struct Change {
  const char* key;  // as in result.json
  std::optional<double> stored;
  std::optional<double> now;
};

/// The changes in step time, speed-up and peak memory.
std::array<Change, 3> changesOf(const std::string& choice, const RunResult& stored, const RunResult& again);
bool isSameKindOfDevice(const RunResult& stored, const RunResult& again);

/// Why the check fails: `choice` is wrong, has lost its lead or has regressed in the new result. Empty if it passes.
std::optional<Finding> objectionTo(const std::string& choice, const RunResult& stored, const RunResult& again,
                                   const RegressionLimits& allowed = {});

}  // namespace tb
