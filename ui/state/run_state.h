#pragma once

#include <QElapsedTimer>
#include <QObject>
#include <QTimer>
#include <optional>

#include "core/settings/study.h"
#include "core/tuning/machine.h"
#include "ui/state/job.h"

namespace tb::ui {

/// The run in progress, or the last result.
class RunState : public QObject {
  Q_OBJECT

 public:
  explicit RunState(const Machine& machine);
  /// A submitted job goes on.
  ~RunState() override;

  /// The last result stays until the new run has one.
  void start(RunRequest request);
  void stop();
  /// Abandons a run in progress, or leaves it to go on if it was submitted.
  void show(std::optional<RunResult> result, const fs::path& folder);

  bool isRunning() const { return job_.isRunning(); }
  /// Running, while result() is still that of the run before.
  bool isStarting() const { return isRunning() && starting_; }
  /// Running as a job, which would go on without the window.
  bool isSubmitted() const;
  /// The latest thing that happened to the run in progress, or empty.
  const std::string& notice() const { return notice_; }
  /// A title and a sentence, for while it is starting.
  std::pair<std::string, std::string> describeStart() const;
  const Progress& progress() const { return progress_; }
  double phaseSeconds() const { return static_cast<double>(phaseClock_.elapsed()) / 1000; }
  /// These two are null where there is none.
  const RunResult* result() const { return result_ ? &*result_ : nullptr; }
  const CandidateResult* find(std::string_view name) const { return result_ ? result_->find(name) : nullptr; }
  ResultFolder folder() const { return ResultFolder(folder_); }

  /// Whether the study now has another model, workload or baseline settings than was measured.
  bool measuredOtherWork(const Study& study) const;
  /// Whether the candidate has a result, but for other settings or work than it has now.
  bool isOutOfDate(const Study& study, const Candidate& candidate) const;

 signals:
  void progressed();
  void resultChanged();
  /// A run has ended by itself, or was stopped.
  void finished();
  void failed(const tb::Error& error);

 private:
  void setProgress(const Progress& progress);
  void leave();

  const Machine& machine_;
  std::optional<RunResult> result_;
  fs::path folder_;
  fs::path wantedFolder_;  // of the run in progress
  Progress progress_;
  std::string notice_;
  bool starting_ = false;
  std::stop_source leaving_;  // has no state once the user has stopped the run
  QElapsedTimer phaseClock_;
  QTimer ticker_;  // keeps clocks going while a phase is silent
  Job job_;
};

}  // namespace tb::ui
