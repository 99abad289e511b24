#pragma once

#include "core/measure/schedule/run_record.h"

namespace tb {

/// What the parts of a run take for one candidate, in seconds.
struct Pace {
  double load = 0;  // without compiling
  double turn = 0;
  bool tracesApart = false;  // each trace takes another process
};

/// Estimates the rest of a comparison from the phase that it is in. It errs long, as timing ends once it is settled.
TimeLeft estimateTimeLeft(const RunResult& result, const Progress& progress, const Pace& pace);

/// Such as "up to 1:20 left", `age` seconds after it was estimated. Empty if there is no estimate, or it has run out.
std::string describeTimeLeft(const TimeLeft& left, double age);

}  // namespace tb
