#pragma once

#include <optional>

#include "core/machines/machine.h"
#include "core/machines/placement.h"
#include "core/measure/schedule/kept_entries.h"
#include "core/settings/study/study.h"

namespace tb {

/// Whether there is more to measure.
bool isUnfinished(const RunResult& result);

/// The request that resumes the run in that folder. Throws Error if it is finished.
RunRequest resumeRequest(const ResultFolder& folder);
/// Where to resume: where its Slurm job is, else `chosen`, else (if that is local) where the user submitted it. A host
/// named in the result is never trusted. Throws Error if the run was remote and no placement is known.
Placement placementForResuming(const ResultFolder& folder, const Placement& chosen);

/// The unfinished result in the request's folder, if the request may resume it: it must have the model, objective,
/// workload and baseline of `fresh` and the study.
std::optional<RunResult> unfinishedWork(const RunRequest& request, const RunResult& fresh, const Study& study);
/// As unfinishedWork(), but the device and software must match too. The result gets the environment of `fresh`.
std::optional<RunResult> resultToResume(const RunRequest& request, const RunResult& fresh, const Study& study);

/// The command that resumes the run, in backticks for a message: "`tunebench resume FOLDER`".
std::string resumeCommand(const fs::path& folder);

}  // namespace tb
