#include "ui/pages/timeline/trace_frame.h"

#include "ui/widgets/parts.h"
#include "ui/widgets/placeholder.h"

namespace tb::ui {

TraceFrame::TraceFrame(Workspace& workspace, QWidget* content)
    : workspace_(workspace), notice_(new Notice(Notice::Look::Banner)), placeholder_(new Placeholder(content)) {
  QVBoxLayout* column = makeColumn(this);
  column->addWidget(notice_);
  column->addWidget(placeholder_, 1);
  connect(&workspace.traces, &TraceState::changed, this, [this] {
    loading_.start();
    display();
  });
  connect(&workspace.traces, &TraceState::progressed, this, &TraceFrame::showProgress);
  connect(&workspace.run, &RunState::resultChanged, this, &TraceFrame::display);
  connect(&workspace, &Workspace::selectionChanged, this, &TraceFrame::display);
  display();
}

void TraceFrame::display() {
  const TraceState& traces = workspace_.traces;
  Words notices;
  for (const ShownTrace& shown : traces.shown()) {
    for (const std::string& notice : shown.trace->notices) notices.push_back(shown.title + ": " + notice);
  }
  std::vector<Action> actions;
  const bool lost = !notices.empty();
  if (!workspace_.openedTrace().empty() && workspace_.document.isOpen()) {
    notices.push_back(workspace_.openedTrace().filename().string() + " is not part of the study.");
    actions.push_back({"Back to the study's traces", [this] { workspace_.closeTrace(); }});
  }
  notice_->set(lost ? Tone::Warning : Tone::Muted, qs(join(notices, " ")), {}, actions);
  if (traces.shown().empty()) {
    showWhyEmpty();
  } else if (const Trace& only = *traces.shown().front().trace; traces.shown().size() == 1 && only.processes.empty()) {
    placeholder_->showMessage("The trace has no events",
                              "The profiler may have been stopped before its first active step.");
  } else {
    placeholder_->showContent();
  }
}

void TraceFrame::showProgress() {
  constexpr int kQuietMs = 300;  // a bar for anything quicker would only flash
  if (loading_.elapsed() > kQuietMs) placeholder_->showProgress(workspace_.traces.percentLoaded());
}

void TraceFrame::showWhyEmpty() {
  TraceState& traces = workspace_.traces;
  const Candidate* candidate = workspace_.selected();
  const Action wayOut = traces.hasChosenBaseline() ? Action{"Stop comparing", [&traces] { traces.compareWith({}); }}
                                                   : Action{"Try again", [&traces] { traces.retry(); }};
  if (traces.isLoading()) {
    placeholder_->showMessage("Reading the trace…", {}, {"Cancel", [&traces] { traces.cancelLoading(); }});
  } else if (traces.wasCancelled()) {
    placeholder_->showMessage("Reading was cancelled", {}, wayOut);
  } else if (traces.error()) {
    placeholder_->showMessage("The trace could not be read",
                              qs(traces.error()->what() + ("\n" + traces.error()->remedy())), wayOut);
  } else if (workspace_.run.isRunning()) {
    placeholder_->showMessage("No trace yet", "Candidates are traced once they have all been timed.");
  } else if (candidate != nullptr && workspace_.run.find(candidate->name) != nullptr) {
    placeholder_->showMessage(qs(candidate->name) + " has no trace",
                              "Only candidates that were measured to the end are traced.");
  } else {
    placeholder_->showMessage("No trace yet", "A run records one for each candidate.",
                              {"Run the study", [this] { workspace_.startRun(); }});
  }
}

Settings settingsBehind(const Workspace& workspace, const ShownTrace& shown) {
  const CandidateResult* candidate = workspace.run.find(shown.title);
  const bool isOwn = candidate != nullptr && workspace.run.folder().member(candidate->trace) == shown.file;
  return isOwn ? candidate->settings : Settings();
}

}  // namespace tb::ui
