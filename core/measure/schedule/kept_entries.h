#pragma once

// Which entries of an interrupted run's result are kept when it is resumed.

#include "core/results/result.h"
#include "core/settings/study/study.h"

namespace tb {

inline constexpr const char* kStartingAfresh =
    "The model, the device or the software has changed, so all is measured again. The earlier result is set aside.";

/// Whether the candidate's outcome is final, so that a resumed run need not measure it again.
bool isSettled(const CandidateResult& candidate);

/// A rival's entry from the earlier result, if it is settled and its settings are unchanged. It includes the baseline's
/// samples from the same rounds, so its speed-up never mixes times from two allocations.
std::optional<CandidateResult> keptEntry(const RunResult& earlier, const Candidate& candidate);

}  // namespace tb
