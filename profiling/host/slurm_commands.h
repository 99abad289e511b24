#pragma once

#include "core/settings/field_values.h"
#include "profiling/host/connection.h"

namespace tb {

/// "4" or "h100:4", on each node; empty for none.
std::string gpusFor(const SlurmOptions& slurm, const Conditions& conditions);
/// The options, of sbatch and srun alike, that ask for an allocation. Throws Error if the ranks do not suit its nodes.
Words allocationOptions(const SlurmOptions& slurm, const Conditions& conditions);

struct QueuedJob {
  std::string id;
  std::string state;  // Slurm's word: "PENDING"
  std::string start;  // for one that is pending, Slurm's estimate
  std::string nodes;
  std::string reason;

  bool hasEnded() const;
  /// "job 12, waiting: Resources", "job 12 on node01".
  std::string describe() const;
};

/// Slurm's own commands, run at a connection's far end with no shell. Calls throw Error or Cancelled.
class Slurm {
 public:
  explicit Slurm(Connection& connection) : connection_(connection) {}

  /// Writes the script that runs `program` in the folder of that name, and gives the command that submits it.
  Words prepare(const std::string& name, const Words& options, const Words& program);
  /// Gives the job's number.
  std::string submit(const Words& command);
  /// What Slurm says it would do with such a job.
  std::string rehearse(const Words& options);
  /// Oldest first, with those that ended in the last few minutes.
  std::vector<QueuedJob> jobs(const std::string& name);
  /// For a job that the queue has forgotten; empty where the cluster keeps no accounts.
  std::string lastStateOf(const std::string& id);
  /// Empty if it has no limit.
  std::optional<double> secondsLeft(const std::string& id);
  void cancel(const std::string& name);

 private:
  Value run(const Words& command, const char* code, const char* remedy);

  Connection& connection_;
};

inline constexpr const char* kSlurmRefusedCode = "slurm_refused";
inline constexpr const char* kSlurmSilentCode = "slurm_unreachable";

}  // namespace tb
