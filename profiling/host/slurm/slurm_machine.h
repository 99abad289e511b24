#pragma once

#include "core/machines/submissions.h"
#include "profiling/host/ssh/remote_machine.h"

namespace tb {

/// Runs each study as a Slurm batch job. The job runs this program, so it needs nothing from here once submitted.
/// Probing and inspecting happen on the login node.
class SlurmMachine : public RemoteMachine {
 public:
  using RemoteMachine::RemoteMachine;

  /// A compute node's capabilities, once a job has run. Until then, the login node's software without its devices.
  Capabilities probe(const std::stop_token& stop) const override;
  std::vector<Check> checks(const Capabilities& probed, const std::stop_token& stop) const override;
  RunResult run(const RunRequest& request, const RunObserver& observer, const std::stop_token& stop) const override;
  /// Runs the module on one compute node, through srun.
  Value runModule(const Launch& launch, const std::stop_token& stop) const override;

  /// Cancels the submission's jobs, and fetches what they had finished.
  RunResult cancel(const Submission& submission, const RunObserver& observer, const std::stop_token& stop) const;
  /// Describes the submission's live job, such as "job 12 on node01"; empty if no job is left.
  std::string queueState(const Submission& submission, const std::stop_token& stop) const;

 private:
  void remember(const Value& /*probe*/) const override {}  // a login node's probe is not cached
  Submission submit(Connection& connection, const Study& study, const Words& options, const RunRequest& request,
                    const RunObserver& observer) const;
};

}  // namespace tb
