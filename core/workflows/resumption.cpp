#include "core/workflows/resumption.h"

#include <fmt/core.h>

#include "core/base/error.h"
#include "core/document/scripts/shell_words.h"
#include "core/document/text_file.h"
#include "core/machines/submissions.h"
#include "core/results/history.h"

namespace tb {
namespace {

/// The environment without its host and Slurm job, since another host or allocation of the same kind may resume a run.
Record withoutPlace(Record environment) {
  environment.erase(env::host);
  environment.erase(env::slurm);
  return environment;
}

}  // namespace

bool isUnfinished(const RunResult& result) {
  return result.state != RunResult::State::Complete || (result.search && !result.search->finished);
}

RunRequest resumeRequest(const ResultFolder& folder) {
  RunRequest request{.studyText = {}, .studyFolder = folder.path(), .resultFolder = folder.path(), .resume = true};
  const auto submission = submissionFor(folder.path());
  if (submission) {
    request.trusted = submission->trusted;
    request.search = submission->search;
    if (submission->awaited) return request;
  }
  const RunResult result = folder.load();
  if (!isUnfinished(result)) {
    throw Error(Error::Kind::Invalid, "nothing_to_resume", fmt::format("{} is complete.", folder.path().string()),
                "`tunebench check` measures it again.");
  }
  request.studyText = TextFile::read(folder.studyFile()).text;
  request.objective = result.objective;
  if (result.search && !request.search) {
    request.search = SearchRequest{.exhaustive = result.search->exhaustive};
    if (isFile(folder.jobFile())) request.search->jobText = TextFile::read(folder.jobFile()).text;
  }
  return request;
}

Placement placementForResuming(const ResultFolder& folder, const Placement& chosen) {
  const auto submission = submissionFor(folder.path());
  if (submission && (submission->awaited || chosen.isLocal())) {
    Placement placement = submission->placement;
    if (!submission->awaited && !chosen.python.empty()) placement.python = chosen.python;
    return placement;
  }
  if (!chosen.isLocal()) return chosen;
  if (const Record environment = folder.load().environment; environment == withoutPlace(environment)) return chosen;
  throw Error(Error::Kind::Usage, "usage", fmt::format("{} was measured on another machine.", folder.path().string()),
              "Say where to go on: with --host or --slurm, or in the window's machine picker.");
}

std::optional<RunResult> unfinishedWork(const RunRequest& request, const RunResult& fresh, const Study& study) {
  if (!request.search && !request.resume) return std::nullopt;
  try {
    RunResult earlier = ResultFolder(request.resultFolder).load();
    const CandidateResult* baseline = earlier.find(study.baseline);
    const bool sameKind =
        request.search ? earlier.search && earlier.search->exhaustive == request.search->exhaustive : !earlier.search;
    const bool sameWork = earlier.model == fresh.model && earlier.modelDigest == fresh.modelDigest &&
                          earlier.objective == fresh.objective &&
                          statedConditions(earlier, study) == study.conditions.toValue() &&
                          earlier.baseline == study.baseline && baseline != nullptr &&
                          baseline->settings == study.find(study.baseline)->settings;
    if (isUnfinished(earlier) && sameKind && sameWork) return earlier;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): there is no result there
  }
  return std::nullopt;
}

std::optional<RunResult> resultToResume(const RunRequest& request, const RunResult& fresh, const Study& study) {
  auto earlier = unfinishedWork(request, fresh, study);
  if (!earlier) return std::nullopt;
  const bool neverStarted = earlier->environment.isNull();
  if (!neverStarted && withoutPlace(earlier->environment) != withoutPlace(fresh.environment)) return std::nullopt;
  earlier->environment = fresh.environment;
  return earlier;
}

std::string resumeCommand(const fs::path& folder) {
  return fmt::format("`tunebench resume {}`", quoteForShell(folder.string()));
}

}  // namespace tb
