#pragma once

#include <QElapsedTimer>
#include <QObject>
#include <QTimer>
#include <optional>

#include "core/machines/machine.h"
#include "core/settings/study/study.h"
#include "ui/state/background_task.h"

namespace tb::ui {

/// The run in progress, or the last result.
class RunState : public QObject {
  Q_OBJECT

 public:
  explicit RunState(const Machine& machine);
  /// Leaves a submitted job running.
  ~RunState() override;

  /// Starts a run. The previous result stays until the new run has one.
  void start(RunRequest request);
  void stop();
  /// Shows a saved result. A run in progress is abandoned, but a submitted job keeps running.
  void show(std::optional<RunResult> result, const fs::path& folder);

  bool isRunning() const { return job_.isRunning(); }
  /// Whether a run has started while result() is still that of the previous one.
  bool isStarting() const { return isRunning() && starting_; }
  /// Whether the run is a submitted job, which would continue without the window.
  bool isSubmitted() const;
  /// The latest thing that happened to the run in progress, or empty.
  const std::string& notice() const { return notice_; }
  /// A title and a sentence to show while the run is starting.
  std::pair<std::string, std::string> describeStart() const;
  const Progress& progress() const { return progress_; }
  double phaseSeconds() const { return static_cast<double>(phaseClock_.elapsed()) / 1000; }
  /// As a phrase; empty where it is not known.
  std::string timeLeft() const;
  /// The current result, and one candidate's part of it. Each is null if there is none.
  const RunResult* result() const { return result_ ? &*result_ : nullptr; }
  const CandidateResult* find(std::string_view name) const { return result_ ? result_->find(name) : nullptr; }
  ResultFolder folder() const { return ResultFolder(folder_); }

  /// Whether the study's model, workload or baseline settings differ from those measured.
  bool measuredOtherWork(const Study& study) const;
  /// Whether the candidate has a result that was measured with other settings or another workload.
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
  QElapsedTimer progressClock_;
  QTimer ticker_;  // keeps clocks going while a phase is silent
  BackgroundTask job_;
};

}  // namespace tb::ui
