#pragma once

#include <stop_token>

#include "core/base/files.h"

namespace tb {

/// What runs inside an allocation: goes on with the run in a job's folder, and submits the next job if time runs out
/// first. True unless it failed or was stopped, which the folder's status then says. Throws Error if it cannot say so.
bool runSlurmJob(const fs::path& folder, const std::stop_token& stop);

}  // namespace tb
