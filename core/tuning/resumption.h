#pragma once

#include <optional>

#include "core/settings/study.h"
#include "core/tuning/machine.h"
#include "core/tuning/placement.h"

namespace tb {

/// On a candidate that a resumed run has kept.
inline constexpr std::string_view kTimedEarlierCode = "timed_earlier";
inline constexpr const char* kStartingAfresh =
    "The model, the device or the software has changed, so all is measured again. The earlier result is set aside.";

/// Whether there is more to measure.
bool isUnfinished(const RunResult& result);
/// Whether a resumed run keeps it, rather than measure it again.
bool isSettled(const CandidateResult& candidate);

/// What goes on with the result in that folder. Throws Error if it is finished.
RunRequest resumeRequest(const ResultFolder& folder);
/// Where its job is; or else `chosen`, unless that is this machine and the user submitted the run elsewhere. A result's
/// own word is never taken for it. Throws Error if the run was elsewhere, and nothing says where.
Placement placementForResuming(const ResultFolder& folder, const Placement& chosen);

/// The unfinished result in the request's folder, if the request may go on with it: it has the model, objective,
/// workload and baseline of `fresh` and the study.
std::optional<RunResult> unfinishedWork(const RunRequest& request, const RunResult& fresh, const Study& study);
/// The same, if it is also from the same kind of device and the same software. It is given fresh's environment.
std::optional<RunResult> resultToResume(const RunRequest& request, const RunResult& fresh, const Study& study);

/// The earlier entry for a rival, if it stands. It has the baseline's samples from its own rounds, so its speed-up
/// owes nothing to a time from another allocation.
std::optional<CandidateResult> keptEntry(const RunResult& earlier, const Candidate& candidate);

/// "`tunebench resume FOLDER`".
std::string resumeCommand(const fs::path& folder);

}  // namespace tb
