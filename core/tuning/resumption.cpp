#include "core/tuning/resumption.h"

#include <fmt/core.h>

#include "core/base/error.h"
#include "core/document/shell_words.h"
#include "core/document/text_file.h"
#include "core/tuning/submissions.h"

namespace tb {
namespace {

/// Another allocation, or another host of the same kind, may go on with the work.
Value withoutPlace(Value environment) {
  for (const char* key : {"host", "slurm"}) environment.erasePath({key});
  return environment;
}

}  // namespace

bool isUnfinished(const RunResult& result) {
  return result.state != RunResult::State::Complete || (result.search && !result.search->finished);
}

bool isSettled(const CandidateResult& candidate) {
  using enum Status;
  // One that was stopped between its rounds has figures, but was never asked what happened during them.
  if (candidate.status == Ok) return candidate.speedup && (candidate.p95Ms || candidate.wasOnlyScreened());
  return candidate.status == Wrong || candidate.status == Error || candidate.status == Crash ||
         candidate.status == Timeout;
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
  if (result.search && !request.search) request.search = SearchRequest{.exhaustive = result.search->exhaustive};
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
  if (const Value environment = folder.load().environment; environment == withoutPlace(environment)) return chosen;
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
                          earlier.conditions.toValue() == study.conditions.toValue() &&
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

std::optional<CandidateResult> keptEntry(const RunResult& earlier, const Candidate& candidate) {
  const CandidateResult* found = earlier.find(candidate.name);
  if (found == nullptr || found->name == earlier.baseline || found->settings != candidate.settings ||
      !isSettled(*found)) {
    return std::nullopt;
  }
  CandidateResult kept = *found;
  if (kept.status == Status::Ok && !kept.has(kTimedEarlierCode)) {
    kept.findings.push_back({Finding::Weight::Note, std::string(kTimedEarlierCode),
                             "It was timed before the run was resumed, beside the baseline as it ran then.",
                             "Compare it by its speed-up, as the ranking does, and not by its time."});
  }
  return kept;
}

std::string resumeCommand(const fs::path& folder) {
  return fmt::format("`tunebench resume {}`", quoteForShell(folder.string()));
}

}  // namespace tb
