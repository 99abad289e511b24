#pragma once

#include "core/tuning/submissions.h"
#include "profiling/host/remote_machine.h"

namespace tb {

/// A run is a batch job, which is this program itself, so that it needs nothing from here once it is submitted.
/// Probing and inspecting happen on the login node.
class SlurmMachine : public RemoteMachine {
 public:
  using RemoteMachine::RemoteMachine;

  /// A compute node's, once a job has run. Until then it is the login node's torch, with no word on devices.
  Capabilities probe(const std::stop_token& stop) const override;
  std::vector<Check> checks(const Capabilities& probed, const std::stop_token& stop) const override;
  RunResult run(const RunRequest& request, const RunObserver& observer, const std::stop_token& stop) const override;
  /// On one compute node, through srun.
  Value runModule(const Launch& launch, const std::stop_token& stop) const override;

  /// Ends its jobs, and fetches what they had finished.
  RunResult cancel(const Submission& submission, const RunObserver& observer, const std::stop_token& stop) const;
  /// "job 12 on node01"; empty if no job is left.
  std::string queueState(const Submission& submission, const std::stop_token& stop) const;

 private:
  void remember(const Value& /*probe*/) const override {}  // it is the login node's
  Submission submit(Connection& connection, const Study& study, const Words& options, const RunRequest& request,
                    const RunObserver& observer) const;
};

}  // namespace tb
