#pragma once

#include <chrono>
#include <functional>
#include <string>

#include "core/results/result_folder.h"
#include "core/tuning/runner.h"

namespace tb {

struct Progress {
  std::string candidate;  // empty for the run as a whole
  std::string phase;      // "loading", "compiling", "warming up", "checking", "measuring", "tracing"
  int done = 0;
  int total = 0;  // 0 where it is not known
};

/// Called on the thread that runs the comparison. Either may be empty.
struct RunObserver {
  std::function<void(const Progress&)> onProgress;
  std::function<void(const RunResult&)> onResult;
};

/// The result of a run while it is made: keeps it ranked, saved and shown.
class RunRecord {
 public:
  RunRecord(RunResult result, ResultFolder folder, RunObserver observer);

  RunResult& result() { return result_; }
  CandidateResult& operator[](std::size_t index) { return result_.candidates[index]; }
  const ResultFolder& folder() const { return folder_; }

  /// Leaves out those that the candidate already has.
  void addFindings(std::size_t index, const Findings& findings);
  void fail(std::size_t index, const TrialFailure& failure);
  void report(const Progress& progress) const;
  /// For use between timed rounds: ranks the result, leaves the disk alone, and tells the observer at most once a
  /// second, since drawing competes with the candidates for the CPU.
  void show();
  void save();

 private:
  RunResult result_;
  ResultFolder folder_;
  RunObserver observer_;
  std::chrono::steady_clock::time_point nextShowing_;
};

}  // namespace tb
