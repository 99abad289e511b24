#pragma once

#include "core/tuning/evidence_findings.h"
#include "core/tuning/trial_starter.h"

namespace tb {

/// What is found out after timing, in new processes, since a tracer slows one for good. A failure here is only a
/// finding.
class FollowUp {
 public:
  FollowUp(const TrialStarter& starter, RunRecord& record, const Venue& venue, std::size_t baseline)
      : starter_(starter), record_(record), venue_(venue), baseline_(baseline) {}

  /// Those that were timed in full, and have no trace yet.
  void traceAll();
  /// A trace's facts, and on a CPU the trace, from a trial that is about to end. Throws no TrialFailure.
  void glanceAt(std::size_t index, Trial& trial);
  /// Counts FLOPs where the device's peak is known, and lists capture hazards for the candidates that ask for CUDA
  /// graphs, whether or not they could run.
  void surveyModel();

 private:
  /// Tries again with torch.profiler where our collector fails, or sees no kernel on a GPU.
  void trace(std::size_t index);
  std::vector<std::size_t> capturingCandidates() const;
  /// Starts a plain process if it needs one and `trial` is null.
  void survey(std::unique_ptr<Trial> trial);
  std::string traceName(std::size_t index) const;
  /// Throws TrialFailure.
  TraceFacts traceWith(Purpose tracer, std::size_t index, const std::string& name);
  void take(std::size_t index, const TraceFacts& facts);

  const TrialStarter& starter_;
  RunRecord& record_;
  const Venue& venue_;
  std::size_t baseline_;
  bool surveyed_ = false;
  std::vector<Hazard> hazards_;
  Findings surveyProblems_;
};

}  // namespace tb
