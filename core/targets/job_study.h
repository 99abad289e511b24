#pragma once

#include <string>

#include "core/targets/job_file.h"

namespace tb {

/// The text of a study whose baseline is what the job file runs with, on the job's own model, batch and length. A file
/// that names no model gives a study that still needs one, unless `model` does.
std::string studyTextFor(const JobFile& file, const std::string& model = {});

}  // namespace tb
