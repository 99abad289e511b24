#pragma once

#include "core/tuning/turns.h"
#include "profiling/host/job_mirror.h"
#include "profiling/host/slurm_commands.h"

namespace tb {

/// Watches a submission's jobs, and brings their result here. The jobs do not depend on it, except that it submits
/// again where Slurm has ended one without requeueing it. Calls throw Error or Cancelled.
class JobFollower {
 public:
  /// The connection and the observer must outlive it.
  JobFollower(Connection& connection, Submission submission, const RunObserver& observer);

  /// Until the last job has ended, or `leave` is requested. The connection's stop cancels the job.
  RunResult follow(const std::stop_token& leave);
  RunResult cancel();

 private:
  /// False once no job is left.
  bool look();
  void askQueue();
  /// Null if all have ended.
  const QueuedJob* liveJob() const;
  Progress progressOf(const QueuedJob& job) const;
  RunResult asRunning() const;
  bool isStillOurs() const;
  void awaitLastFiles();
  /// Of the last job; empty if Slurm no longer knows.
  std::string lastState();
  bool submitAgain(const std::string& lastState);
  Error explainEnd(const std::string& lastState) const;
  /// Nothing more will come.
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
