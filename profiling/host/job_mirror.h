#pragma once

#include "core/tuning/submissions.h"
#include "profiling/host/connection.h"
#include "profiling/host/slurm_order.h"

namespace tb {

/// Keeps a submission's result folder on this machine a copy of its job's, with this machine's paths.
class JobMirror {
 public:
  /// Both must outlive it.
  JobMirror(Connection& connection, const Submission& submission);

  /// True if the result has changed. Throws Error or Cancelled.
  bool update();

  const RunResult& result() const { return result_; }
  const JobStatus& status() const { return status_; }
  /// Of Slurm's own output.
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
