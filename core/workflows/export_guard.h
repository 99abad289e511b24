#pragma once

#include "core/results/result.h"
#include "core/targets/job_file.h"

namespace tb {

inline constexpr std::string_view kUncheckedExportCode = "unchecked";

/// Why exporting the candidate needs an override: it is wrong, or not proven correct. Empty if neither.
std::optional<Finding> objectionToExport(const RunResult& result, const CandidateResult& candidate);

/// Why exporting into this job needs an override: its model, task, device or adapter was not measured. Empty if all
/// match.
std::optional<Finding> objectionToJob(const RunResult& result, const JobReading& job);

}  // namespace tb
