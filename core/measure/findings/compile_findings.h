#pragma once

#include "core/hardware/capabilities.h"
#include "core/measure/facts/runner.h"
#include "core/results/result.h"
#include "core/settings/study/study.h"

namespace tb {

/// The capabilities of the machine that a run uses, and whether its device is a GPU.
struct RunEnvironment {
  Capabilities capabilities;
  bool onGpu = false;
};

/// Checks a candidate before it is started. Returns Invalid or Unavailable with the reasons, or Pending if it can run.
std::pair<Status, Findings> screen(const Candidate& candidate, const RunEnvironment& environment);

/// Whether steps replay an export or a CUDA graph, which may have baked in input values, instead of running Python.
bool freezesPython(const Settings& settings);

/// Whether preparing autotunes kernels by timing them, which other trials compiling in parallel would disturb.
bool timesWhilePreparing(const Settings& settings, bool onGpu);

/// Notes on graph breaks and deprecated calls, which can explain a failure or a slow step.
Findings noteCompileFacts(const CompileFacts& evidence);
Findings noteDeprecatedCalls(const Note& note);
/// Findings for compile, CUDA graph and TF32 settings that did not take effect in a trial that ran.
Findings findFallbacks(const Settings& settings, const CompileFacts& evidence, const RunEnvironment& environment);
Findings findUnusedPrecision(const Settings& settings, const TracedKernels& traced);
Findings findOtherAttention(const Settings& settings, const TraceFacts& facts);
/// A note if compiling or capturing replaced the baseline's flash attention with another kernel.
Findings noteLostAttentionKernel(const CandidateResult& candidate, const CandidateResult& baseline);

}  // namespace tb
