#pragma once

#include "core/settings/study.h"
#include "core/tuning/evidence_findings.h"
#include "core/tuning/run_record.h"

namespace tb {

/// Measures a runnable study's candidates against its baseline, saving the result as it grows. `result` brings the
/// description of the run; candidates are added here. Returns normally when the runner is cancelled, with what was
/// finished. docs/measuring.md describes the method.
RunResult compare(const Study& study, Runner& runner, const Venue& venue, RunResult result, const ResultFolder& folder,
                  const RunObserver& observer);

}  // namespace tb
