#include "core/report/trace_explanation.h"

#include "core/base/error.h"
#include "core/trace/analysis/diff_tables.h"
#include "core/trace/analysis/findings/taken_advice.h"
#include "core/trace/analysis/summary_tables.h"
#include "core/trace/import/read_trace.h"

namespace tb {
namespace {

std::optional<Trace> traceOfCandidate(const RunResult& result, const ResultFolder& folder, const std::string& name) {
  const auto candidate = std::ranges::find(result.candidates, name, &CandidateResult::name);
  const auto file = candidate != result.candidates.end() ? folder.member(candidate->trace) : std::nullopt;
  try {
    return file ? std::optional(readTrace(*file)) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;  // the verdict does not rest on it
  }
}

}  // namespace

std::optional<TraceExplanation> explainByTraces(const RunResult& result, const ResultFolder& folder) {
  const std::string name = result.winner.value_or(result.baseline);
  const auto trace = traceOfCandidate(result, folder, name);
  if (!trace) return std::nullopt;
  const TraceSummary summary = summarize(*trace, Scope::medianStep(*trace));
  // Without the advice, which knows nothing of what the run has tried.
  TraceExplanation explanation{name,
                               "Where the time goes",
                               withoutAdvice(summary.bottleneck.sentence),
                               summaryTable("classes", *trace, summary),
                               summaryTable("roofline", *trace, summary),
                               summaryTable("memory", *trace, summary)};
  const auto baseline = name != result.baseline ? traceOfCandidate(result, folder, result.baseline) : std::nullopt;
  if (!baseline) return explanation;
  const TraceDiff diff = diffOf(summarize(*baseline, Scope::medianStep(*baseline)), summary);
  explanation.classes = diffTable("classes", diff);
  explanation.sentence = diff.sentence;
  if (std::ranges::find(result.candidates, name, &CandidateResult::name)->verdict != Verdict::Faster)
    return explanation;
  if (diff.after.total() < diff.before.total()) {
    explanation.heading = "Why it is faster";
  } else {
    explanation.sentence += " That contradicts the timing, which no profiler slowed, and so does not explain it.";
  }
  return explanation;
}

}  // namespace tb
