#include "core/measure/schedule/kept_entries.h"

#include <fmt/core.h>

namespace tb {

bool isSettled(const CandidateResult& candidate) {
  using enum Status;
  // A candidate stopped between rounds has times but no p95, as its diagnostics were never collected.
  if (candidate.status == Ok) return candidate.speedup && (candidate.p95Ms || candidate.wasOnlyScreened());
  return candidate.status == Wrong || candidate.status == Error || candidate.status == Crash ||
         candidate.status == Timeout;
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
                             "Its times are rescaled to the baseline's current speed."});
  }
  return kept;
}

}  // namespace tb
