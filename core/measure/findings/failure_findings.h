#pragma once

#include "core/base/error.h"
#include "core/measure/facts/runner.h"
#include "core/results/result.h"

namespace tb {

/// The code for a model that needs --trust-remote-code.
inline constexpr std::string_view kUntrustedCode = "untrusted_code";
inline constexpr std::string_view kUnprotectedCode = "unprotected";

/// For a failure that the user's consent would lift, what they would consent to, as a sentence. Empty for any other.
std::string_view riskOfGoingOn(std::string_view code);

Status statusOf(const TrialFailure& failure);
/// Turns a trial's failure into a finding, with its cause and remedy.
Finding describeFailure(const TrialFailure& failure);
/// Turns a trial's failure into an Error, for work without candidates, such as inspecting a model.
Error failureAsError(const TrialFailure& failure);
/// Whether the trial ran out of memory. SIGKILL counts, since that is what the kernel's OOM killer sends.
bool lackedMemory(const TrialFailure& failure);
/// Whether the trial might succeed alone on the device. Any CUDA error counts: many are a lack of memory in disguise.
bool mayComeFromSharing(const TrialFailure& failure);

}  // namespace tb
