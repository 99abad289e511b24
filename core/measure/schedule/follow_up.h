#pragma once

#include "core/measure/findings/compile_findings.h"
#include "core/measure/schedule/trial_starter.h"
#include "core/trace/analysis/findings/trace_findings.h"

namespace tb {

/// Tracing and model analysis after timing. They use fresh processes, since a tracer slows a process permanently. A
/// failure here becomes a finding, and does not end the run.
class FollowUp {
 public:
  FollowUp(const TrialStarter& starter, RunRecord& record, const RunEnvironment& environment, std::size_t baseline)
      : starter_(starter), record_(record), environment_(environment), baseline_(baseline) {}

  /// Whether a trace needs a new process. On one CPU rank that would use torch.profiler too, so a timed one will do.
  bool tracesApart() const;
  /// Traces the candidates that were fully timed and have no trace yet.
  void traceAll();
  /// Profiles a timed trial that is about to end, keeping the trace unless tracesApart(). Throws no TrialFailure.
  void profileBrieflyAt(std::size_t index, Trial& trial);
  /// What the baseline's brief profile says could be saved. Empty with several ranks.
  std::vector<TraceFinding> baselineFindings() const;
  /// Counts FLOPs where the device's peak is known, and lists capture hazards for the candidates that ask for CUDA
  /// graphs, whether or not they could run.
  void surveyModel();

 private:
  /// Traces one candidate. Falls back to torch.profiler if our collector fails, or sees no kernel on a GPU.
  void trace(std::size_t index);
  std::vector<std::size_t> capturingCandidates() const;
  /// Counts FLOPs and finds hazards, once per run. If `trial` is null, starts one with PyTorch's defaults as needed.
  void survey(std::unique_ptr<Trial> trial);
  int tracedSteps(std::size_t index) const;
  std::string traceName(std::size_t index) const;
  /// Traces a candidate in a fresh process, into `name` in the result folder. Throws TrialFailure.
  TraceFacts traceWith(Purpose tracer, std::size_t index, const std::string& name);
  void take(std::size_t index, const TraceFacts& facts);

  const TrialStarter& starter_;
  RunRecord& record_;
  const RunEnvironment& environment_;
  std::size_t baseline_;
  bool surveyed_ = false;
  std::vector<Hazard> hazards_;
  Findings surveyProblems_;
};

}  // namespace tb
