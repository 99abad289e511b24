#pragma once

#include "core/machines/submissions.h"
#include "profiling/host/slurm/slurm_order.h"
#include "profiling/host/ssh/connection.h"

namespace tb {

/// Mirrors a Slurm job's result folder into the submission's local one, translating remote paths to local ones.
class JobMirror {
 public:
  /// The connection and the submission must outlive it.
  JobMirror(Connection& connection, const Submission& submission);

  /// Fetches the files that have changed. True if the result is among them. Throws Error or Cancelled.
  bool update();

  const RunResult& result() const { return result_; }
  const JobStatus& status() const { return status_; }
  /// The local copy of the job's stdout and stderr.
  fs::path logFile() const { return submission_.folder / "logs" / "slurm.log"; }

 private:
  bool hasChanged(const std::string& name) const;
  std::optional<std::string> readIfChanged(const std::string& name);
  void copyLogsAndTraces();
  void takeResult(Value value);

  Connection& connection_;
  const Submission& submission_;
  Connection::Stamps listed_;
  Connection::Stamps copied_;
  RunResult result_;
  JobStatus status_;
};

}  // namespace tb
