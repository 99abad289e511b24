#pragma once

#include <string>

namespace tb {

struct Trace;
struct TraceSummary;

struct Bottleneck {
  std::string code;      // "launch_bound"; "unknown" if the trace does not say
  std::string sentence;  // the verdict, its evidence, and what to try
  std::string setting;   // "compile.mode: reduce-overhead"; empty if the remedy is not a setting
};

/// Diagnoses the bottleneck from the rest of the summary. In a whole trace with steps, only the steps count, so that
/// start-up and shutdown do not decide.
Bottleneck findBottleneck(const Trace& trace, const TraceSummary& summary);

}  // namespace tb
