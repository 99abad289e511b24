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

/// From everything else in the summary. For a whole trace it judges the steps, if there are any, so that what happens
/// before and after them does not decide.
Bottleneck findBottleneck(const Trace& trace, const TraceSummary& summary);

}  // namespace tb
