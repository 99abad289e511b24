#pragma once

#include "core/tuning/evidence_findings.h"
#include "core/tuning/trial_starter.h"

namespace tb {

/// What is found out after timing, in new processes, since a tracer slows one for good. A failure here is only a
/// finding.
class FollowUp {
 public:
  FollowUp(const TrialStarter& starter, RunRecord& record, const Venue& venue)
      : starter_(starter), record_(record), venue_(venue) {}

  /// Tries again with torch.profiler where our collector fails, or sees no kernel on a GPU.
  void trace(std::size_t index);
  /// A trace's facts, and on a CPU the trace, from a trial that is about to end. Throws no TrialFailure.
  void glanceAt(std::size_t index, Trial& trial);
  /// Where the device's peak is known.
  void countFlops();
  /// For the candidates that ask for CUDA graphs, whether or not they could run.
  void listCaptureHazards();

 private:
  std::string traceName(std::size_t index) const;
  /// Throws TrialFailure.
  TraceFacts traceWith(Purpose tracer, std::size_t index, const std::string& name);
  void take(std::size_t index, const TraceFacts& facts);

  const TrialStarter& starter_;
  RunRecord& record_;
  const Venue& venue_;
};

}  // namespace tb
