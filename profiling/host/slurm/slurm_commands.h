#pragma once

#include "core/settings/schema/field_values.h"
#include "profiling/host/ssh/connection.h"

namespace tb {

/// The GPUs to request on each node, such as "4" or "h100:4"; empty for none.
std::string gpusFor(const SlurmOptions& slurm, const Conditions& conditions);
/// The sbatch or srun options that request the allocation. Throws Error if the ranks do not divide among the nodes.
Words allocationOptions(const SlurmOptions& slurm, const Conditions& conditions);

struct QueuedJob {
  std::string id;
  std::string state;  // Slurm's word: "PENDING"
  std::string start;  // Slurm's estimated start time, for a pending job
  std::string nodes;
  std::string reason;

  bool hasEnded() const;
  /// "job 12, waiting: Resources", "job 12 on node01".
  std::string describe() const;
};

/// Runs Slurm's commands on a connection's remote host, with no shell. Calls throw Error or Cancelled.
class Slurm {
 public:
  explicit Slurm(Connection& connection) : connection_(connection) {}

  /// Writes the batch script that runs `program` in the job folder `name`, and returns the sbatch command for it.
  Words prepare(const std::string& name, const Words& options, const Words& program);
  /// Runs an sbatch command, and returns the job id.
  std::string submit(const Words& command);
  /// Validates the options with `sbatch --test-only`, and returns Slurm's answer.
  std::string rehearse(const Words& options);
  /// The user's jobs of that name, oldest first, including those that ended in the last few minutes.
  std::vector<QueuedJob> jobs(const std::string& name);
  /// The state, from sacct, of a job that has left the queue; empty if the cluster has no accounting.
  std::string lastStateOf(const std::string& id);
  /// The time until the job's limit; empty if it has none.
  std::optional<double> secondsLeft(const std::string& id);
  void cancel(const std::string& name);

 private:
  Value run(const Words& command, const char* code, const char* remedy);

  Connection& connection_;
};

inline constexpr const char* kSlurmRefusedCode = "slurm_refused";
inline constexpr const char* kSlurmSilentCode = "slurm_unreachable";

}  // namespace tb
