#pragma once

#include "core/base/error.h"
#include "core/results/result.h"
#include "core/tuning/runner.h"

namespace tb {

/// The code of the failure that the user can lift by trusting the model.
inline constexpr std::string_view kUntrustedCode = "untrusted_code";

Status statusOf(const TrialFailure& failure);
/// The cause and the remedy.
Finding describeFailure(const TrialFailure& failure);
/// The same, for work that has no candidates.
Error failureAsError(const TrialFailure& failure);
/// Whether the trial may succeed with more memory. The kernel's answer to running out is SIGKILL.
bool lackedMemory(const TrialFailure& failure);
/// Whether it may succeed with the device to itself. CUDA's libraries have many ways to say that memory is short.
bool mayComeFromSharing(const TrialFailure& failure);

}  // namespace tb
