#pragma once

#include <QObject>
#include <functional>

#include "core/machines/checklist.h"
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

  ChosenMachine machine_;  // declared first, so that it outlives the members that use it

 public:
  /// Without `makeMachine`, models run only on `local`.
  explicit Workspace(const Machine& local, MachineMaker makeMachine = {});

  /// Opens a study, settings, a job file, a model, a result or a trace. Code runs only for a model, which the user has
  /// chosen explicitly.
  bool open(const std::string& argument);
  /// Opens a new study for a command as it is typed, to run in `folder`.
  bool openCommand(const std::string& typed, const fs::path& folder);
  void openExample();
  /// Opens the draft's files, and puts its edits back without saving them.
  bool restore(const Draft& draft);
  void closeTrace();
  bool save(const fs::path& path);
  /// Commits pending typing, then applies the edits that `plan` returns for the study.
  bool edit(const std::function<std::vector<Edit>(const Study&)>& plan);
  void applyFix(const Fix& fix);
  /// Shows the settings of the candidate that has these, which is added under a name like `name` if there is none.
  void tryAsCandidate(const std::string& name, const Settings& settings);
  /// Commits pending typing, then runs `action` on the job file.
  bool withJob(const std::function<void(JobDocument&)>& action);
  /// Reloads the job file after an export to it, and leaves the study unchanged. Throws Error.
  void reloadJob();
  /// Validates for this GPU instead of the machine's. Runs are not affected.
  void setGpu(std::optional<Gpu> gpu);
  /// Sets the device count that meshes are validated against.
  void setDevices(std::optional<std::int64_t> devices);
  void select(const std::string& candidate);
  void probe();
  /// Selects the machine on which models are validated and run. Fails during a run.
  bool setPlacement(const Placement& placement);
  void startRun();
  /// Starts a search. When it ends, its finalists are added to the study.
  void startSearch(const Objective& objective, SearchRequest search);
  /// Resumes the unfinished result that is shown: where it was submitted, or else on the current placement.
  void resumeRun();
  /// Lets the study's model run its own code and pickles.
  void trustModel();

  bool isEmpty() const { return !document.isOpen() && openedTrace_.empty(); }
  bool isJobFile(const fs::path& path) const;
  /// The unsaved edits, or empty if there are none.
  std::optional<Draft> draft() const;
  const fs::path& openedTrace() const { return openedTrace_; }
  const Study& study() const { return document.study(); }
  /// The selected candidate. Null only if the study has no candidates.
  const Candidate* selected() const { return study().find(selected_); }
  /// A candidate's letter ("A" for the first in the study), or empty if it is not in the study.
  std::string letterOf(std::string_view candidate) const;
  /// The name of what is open, for the title bar and for file names.
  std::string name() const;
  const Placement& placement() const { return machine_.placement(); }
  /// The results of checking the machine. Empty until it has been probed.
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
  /// Asks before running a command that a result names. Calling `goOn` is the consent.
  void consentWanted(const QString& command, const std::function<void()>& goOn);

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
  /// Returns true, having asked, if the study's command is from a result and has not been confirmed.
  bool asksBefore(const std::function<void()>& action);
  void adoptFinalists();
  void setCapabilities(const Capabilities& capabilities);
  void followStudy();
  void followJob();
  void followModel();
  void setAssumptions(const Assumptions& assumptions);
  void chooseTraces();

  std::string studyFromJob_;                // while the study's text is still this, it follows the job file
  std::optional<ModelSource> unconfirmed_;  // a command that came with a result
  bool searching_ = false;
  std::string selected_;
  std::size_t selectedIndex_ = 0;
  fs::path openedTrace_;
  std::vector<Check> checks_;
  BackgroundTask probing_;
};

}  // namespace tb::ui
