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

  /// The last result stays until the new run has one.
  void start(const RunRequest& request);
  void stop();
  /// Abandons a run in progress.
  void show(std::optional<RunResult> result, const fs::path& folder);

  bool isRunning() const { return job_.isRunning(); }
  /// Running, while result() is still that of the run before.
  bool isStarting() const { return isRunning() && starting_; }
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

  const Machine& machine_;
  std::optional<RunResult> result_;
  fs::path folder_;
  Progress progress_;
  bool starting_ = false;
  QElapsedTimer phaseClock_;
  QTimer ticker_;  // keeps clocks going while a phase is silent
  Job job_;
};

}  // namespace tb::ui
