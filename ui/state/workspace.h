#pragma once

#include <QObject>
#include <functional>

#include "core/tuning/checklist.h"
#include "ui/state/chosen_machine.h"
#include "ui/state/job_document.h"
#include "ui/state/model_state.h"
#include "ui/state/run_state.h"
#include "ui/state/study_document.h"
#include "ui/state/trace_state.h"

namespace tb::ui {

struct Draft;

enum class Page { Model, Settings, Compare, Timeline, Kernels, Diagnostics, Sharding, Export };

/// Everything that the window shows, and what a user can do to it. One selected candidate drives every page.
/// Actions report failure through problem() and throw nothing.
class Workspace : public QObject {
  Q_OBJECT

  ChosenMachine machine_;  // first, as the members below use it until they end

 public:
  /// Without `makeMachine`, models run only on `local`.
  explicit Workspace(const Machine& local, MachineMaker makeMachine = {});

  /// A study, settings, a job file, a model, a result or a trace. Only a model, which the user has thereby chosen, is
  /// run.
  bool open(const std::string& argument);
  void openExample();
  /// Opens the draft's files, and puts its edits back without saving them.
  bool restore(const Draft& draft);
  void closeTrace();
  bool save(const fs::path& path);
  /// `plan` gives edits for the study as it is once typing has been taken in.
  bool edit(const std::function<std::vector<Edit>(const Study&)>& plan);
  void applyFix(const Fix& fix);
  /// Does something to the job file, once typing has been taken in.
  bool withJob(const std::function<void(JobDocument&)>& action);
  /// After the job file has been written from the study, which therefore stays as it is. Throws Error.
  void reloadJob();
  /// Checks for this GPU in place of the machine's; runs are not affected.
  void setGpu(std::optional<Gpu> gpu);
  /// The number that meshes are checked for.
  void setDevices(std::optional<std::int64_t> devices);
  void select(const std::string& candidate);
  void probe();
  /// Models are validated for that machine from now on, and run there. Not while one is running.
  bool setPlacement(const Placement& placement);
  void startRun();
  /// When it ends, its finalists are added to the study.
  void startSearch(const Objective& objective, SearchRequest search);
  /// Goes on with the unfinished result that is shown: where it was submitted, if it was, or else on this placement.
  void resumeRun();
  /// Lets the study's model run its own code and pickles.
  void trustModel();

  bool isEmpty() const { return !document.isOpen() && openedTrace_.empty(); }
  bool isJobFile(const fs::path& path) const;
  /// Empty if all is saved.
  std::optional<Draft> draft() const;
  const fs::path& openedTrace() const { return openedTrace_; }
  const Study& study() const { return document.study(); }
  /// Null only if the study has no candidates.
  const Candidate* selected() const { return study().find(selected_); }
  /// "A", by the candidate's place in the study; empty if it is no longer there.
  std::string letterOf(std::string_view candidate) const;
  /// For the title bar and for files.
  std::string name() const;
  const Placement& placement() const { return machine_.placement(); }
  /// Empty until the machine has been probed.
  const std::vector<Check>& checks() const { return checks_; }

  StudyDocument document;
  JobDocument job;  // open only if the study was made from a job file
  ModelState model;
  RunState run;
  TraceState traces;

 signals:
  void opened(const QString& argument);
  void selectionChanged();
  void checksChanged();
  void problem(const tb::Error& error);

  // Requests from one part of the window to another.
  void pageWanted(tb::ui::Page page);
  void logWanted();
  void lineWanted(std::size_t offset);
  void jobLineWanted(std::size_t offset);
  void selectedSliceWanted();

 private:
  bool attempt(const std::function<void()>& action);
  void openStudy(TextFile file, const fs::path& path, const fs::path& folder);
  Page openModel(const std::string& argument);
  Page openDocument(const fs::path& path);
  Page openJob(TextFile file, const fs::path& path, const Target& target);
  Page openResult(const fs::path& path);
  void start(const Objective& objective, const std::optional<SearchRequest>& search);
  void adoptFinalists();
  void setCapabilities(const Capabilities& capabilities);
  void followStudy();
  void followJob();
  void followModel();
  void setOutlook(const Outlook& outlook);
  void chooseTraces();

  std::string studyFromJob_;  // while the study's text is still this, it follows the job file
  bool searching_ = false;
  std::string selected_;
  std::size_t selectedIndex_ = 0;
  fs::path openedTrace_;
  std::vector<Check> checks_;
  Job probing_;
};

}  // namespace tb::ui
