#pragma once

#include "core/results/result.h"
#include "core/settings/capabilities.h"
#include "core/settings/study.h"
#include "core/tuning/runner.h"

namespace tb {

/// Where a run takes place.
struct Venue {
  Capabilities capabilities;
  bool onGpu = false;
};

/// Why a candidate is not worth starting: its status and findings. Pending if it is.
std::pair<Status, Findings> screen(const Candidate& candidate, const Venue& venue);

/// Whether steps may run from a recording of the Python code, which could have frozen the values of its inputs.
bool freezesPython(const Settings& settings);

/// Whether it chooses among kernels by timing them, for most of the time that it takes to prepare.
bool timesWhilePreparing(const Settings& settings, bool onGpu);

/// Graph breaks and deprecated calls, which explain a failure as well as a time.
Findings noteEvidence(const Evidence& evidence);
Findings noteDeprecatedCalls(const Note& note);
/// The settings that did not take effect in a trial that ran.
Findings findFallbacks(const Settings& settings, const Evidence& evidence, const Venue& venue);
Findings findUnusedPrecision(const Settings& settings, const Ran& traced);
Findings findOtherAttention(const Settings& settings, const TraceFacts& facts);
/// Where compiling or capturing has cost it the baseline's faster attention kernel.
Findings noteLostAttentionKernel(const CandidateResult& candidate, const CandidateResult& baseline);

}  // namespace tb
