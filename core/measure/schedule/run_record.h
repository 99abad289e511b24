#pragma once

#include <chrono>
#include <functional>
#include <string>

#include "core/measure/facts/runner.h"
#include "core/results/result_folder.h"

namespace tb {

struct TimeLeft {
  double seconds = 0;  // 0 where it is not known
  bool besidesCompiling = false;
};

struct Progress {
  std::string candidate;  // empty for the run as a whole
  std::string phase;      // "loading", "compiling", "warming up", "checking", "measuring", "tracing"
  int done = 0;
  int total = 0;            // 0 where it is not known
  std::string detail = {};  // free text, such as a queued job's id and what it waits for
  TimeLeft left = {};       // of the whole run
};

/// In this phase, ssh may be asking for a password on the terminal.
inline constexpr const char* kConnecting = "connecting";
inline constexpr const char* kQueued = "queued";

/// Callbacks for a run's progress, called on the thread that runs it. Any of them may be empty.
struct RunObserver {
  std::function<void(const Progress&)> onProgress;
  std::function<void(const RunResult&)> onResult;
  std::function<void(const std::string& sentence)> onNotice = {};
};

/// Removes a candidate's confirmation, and the findings about its rounds.
void forgetConclusions(CandidateResult& candidate);

/// Holds the result of a run in progress: ranks it, saves it, and reports it to the observer.
class RunRecord {
 public:
  RunRecord(RunResult result, ResultFolder folder, RunObserver observer);

  RunResult& result() { return result_; }
  CandidateResult& operator[](std::size_t index) { return result_.candidates[index]; }
  const ResultFolder& folder() const { return folder_; }

  /// Adds findings to a candidate, with remedies and source excerpts. Of two duplicates, the more severe is kept.
  void addFindings(std::size_t index, const Findings& findings);
  void fail(std::size_t index, const TrialFailure& failure);
  /// Sets a candidate back to pending, without its rounds and what was concluded from them.
  void reopen(std::size_t index);
  /// Passes progress on to the observer, with the time left by `estimate`. That gets the phase's own in `left`.
  void report(Progress progress) const;
  std::function<TimeLeft(const Progress&)> estimate;
  void notify(const std::string& sentence) const;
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
