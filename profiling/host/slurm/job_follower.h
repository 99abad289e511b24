#pragma once

#include "core/measure/verdict/turns.h"
#include "profiling/host/slurm/job_mirror.h"
#include "profiling/host/slurm/slurm_commands.h"

namespace tb {

/// Polls a submission's Slurm jobs, and fetches their result. The jobs run without it, except that it resubmits one
/// that Slurm ended without requeueing. Calls throw Error or Cancelled.
class JobFollower {
 public:
  /// The connection and the observer must outlive it.
  JobFollower(Connection& connection, Submission submission, const RunObserver& observer);

  /// Polls until the last job has ended, or `leave` is requested. The connection's stop token cancels the job.
  RunResult follow(const std::stop_token& leave);
  RunResult cancel();

 private:
  /// Polls the queue and the job's files once, and reports progress. False once no job is left.
  bool look();
  void askQueue();
  /// The oldest job that is still queued or running; null if all have ended.
  const QueuedJob* liveJob() const;
  Progress progressOf(const QueuedJob& job) const;
  RunResult asRunning() const;
  bool isStillOurs() const;
  void awaitLastFiles();
  /// The last job's Slurm state; empty if Slurm no longer knows it.
  std::string lastState();
  bool submitAgain(const std::string& lastState);
  Error explainEnd(const std::string& lastState) const;
  /// Marks the submission as no longer awaited, reports the final result, and removes the remote folder.
  void close();
  void notify(const std::string& sentence) const;

  Connection& connection_;
  Submission submission_;
  const RunObserver& observer_;
  Slurm slurm_;
  JobMirror mirror_;
  std::vector<QueuedJob> jobs_;
  std::string latestJob_;
  Stopwatch sinceAsked_;
  Stopwatch sinceAnswered_;
  double queueIntervalSeconds_ = 0;
  bool shown_ = false;
};

}  // namespace tb
