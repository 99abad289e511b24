#pragma once

#include <vector>

#include "core/results/result_folder.h"
#include "core/settings/study/study.h"

namespace tb {

/// A hash of the model's local files, to detect changes. Empty for a model that is not local, or cannot be read.
std::string digestOf(const ModelSource& model);
/// A hash that also covers the weights, inputs and loss files that the workload names.
std::string digestOf(const ModelSource& model, const Conditions& conditions);

/// Whether the model's code, weights or inputs exist on this machine and differ from those that were measured.
bool modelHasChanged(const RunResult& result);
/// The result's conditions, without the task that was found in a command and that the study leaves open.
Value statedConditions(const RunResult& result, const Study& study);
/// How the study's model or workload differs from what was measured, such as "the model's files have changed".
Words modelOrWorkloadChanges(const RunResult& result, const Study& study);
/// Why a result is stale for this study and machine: modelOrWorkloadChanges(), and changed candidates, software or
/// device.
Words staleReasons(const RunResult& result, const Study& study, const Capabilities& capabilities);

/// Adds a result folder to the model's run history. A failure is ignored, since the result itself is intact.
void rememberRun(const ModelSource& model, const ResultFolder& folder);

/// Whether this user's own run made the result, in that folder or in the one from which it was copied.
bool wasRunHere(const RunResult& result, const ResultFolder& folder);

struct PastRun {
  fs::path folder;
  RunResult result;
};

/// The model's recorded runs, latest first, without those that have been moved or deleted.
std::vector<PastRun> pastRuns(const ModelSource& model, std::size_t most);

/// The study that would measure these candidates of a result again.
std::string studyTextOf(const RunResult& result, const std::vector<const CandidateResult*>& candidates);

}  // namespace tb
