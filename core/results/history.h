#pragma once

#include <vector>

#include "core/results/result_folder.h"
#include "core/settings/study.h"

namespace tb {

/// Changes when the model's own files do. Empty for a Hub id, and for what cannot be read.
std::string digestOf(const ModelSource& model);
/// With the weights, inputs and loss that the workload names.
std::string digestOf(const ModelSource& model, const Conditions& conditions);

/// Why a result no longer speaks for the study on this machine, such as "the model's file has changed".
Words staleReasons(const RunResult& result, const Study& study, const Capabilities& capabilities);

/// Notes where a run of this model is kept. Failing to is no error: the result itself is whole.
void rememberRun(const ModelSource& model, const ResultFolder& folder);

struct PastRun {
  fs::path folder;
  RunResult result;
};

/// The latest first, without those that have been moved or deleted.
std::vector<PastRun> pastRuns(const ModelSource& model, std::size_t most);

/// The study that would measure these candidates of a result again.
std::string studyTextOf(const RunResult& result, const std::vector<const CandidateResult*>& candidates);

}  // namespace tb
