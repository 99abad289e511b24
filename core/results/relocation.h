#pragma once

#include "core/results/result_folder.h"

namespace tb {

/// Rebases the paths of the model and the workload's files for a result folder that has moved, as in a copy of a
/// repository. A file that is not found at its new place keeps its path.
RunResult withRebasedPaths(RunResult result, const ResultFolder& folder);

/// Names the untrusted code that measuring the result again would run. Empty if there is none, if the user made the
/// result, or if it belongs to the repository that the user is working in; but a command always counts. `moved` is from
/// withRebasedPaths().
std::string untrustedCodeIn(const RunResult& stored, const RunResult& moved, const ResultFolder& folder);
/// The same check for resuming the study in a result folder.
std::string untrustedCodeIn(const ResultFolder& folder, const std::string& studyText);

}  // namespace tb
