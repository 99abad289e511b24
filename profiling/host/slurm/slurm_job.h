#pragma once

#include <stop_token>

#include "core/base/files.h"

namespace tb {

/// The entry point inside an allocation: continues the run in the job's folder, and submits the next job if time runs
/// out. False if it failed or was stopped, as the status file then records. Throws Error if that cannot be written.
bool runSlurmJob(const fs::path& folder, const std::stop_token& stop);

}  // namespace tb
