#pragma once

#include <string>

#include "core/targets/job_file.h"

namespace tb {

/// What the study of a job lacks or assumes.
Unmodelled unmodelledOfStudy(const JobFile& file);

/// The YAML of a study whose baseline is the job's settings, with the job's model, batch size and sequence length.
/// `model` overrides the job's. If neither names one, the study's model is null.
std::string studyTextFor(const JobFile& file, const std::string& model = {});

}  // namespace tb
