#include "ui/pages/timeline/timeline_page.h"

#include <QFileDialog>
#include <QKeyEvent>
#include <QLineEdit>
#include <QMessageBox>

#include "core/base/units.h"
#include "core/trace/analysis/diff.h"
#include "core/trace/analysis/findings/taken_advice.h"
#include "ui/pages/timeline/trace_frame.h"
#include "ui/timeline/scene_image.h"
#include "ui/timeline/step_strip.h"
#include "ui/timeline/timeline_view.h"
#include "ui/widgets/class_legend.h"
#include "ui/widgets/parts.h"
#include "ui/widgets/save_dialog.h"

namespace tb::ui {
namespace {

constexpr const char* kKeys = R"(<table cellspacing="6">
<tr><td>W, S; +, −; Ctrl+wheel</td><td>Zoom at the pointer</td></tr>
<tr><td>A, D; ←, →; Shift+drag; right-drag</td><td>Pan</td></tr>
<tr><td>Wheel; Page Up, Page Down</td><td>Scroll the tracks</td></tr>
<tr><td>Click; drag; Esc</td><td>Select a slice; measure a range; clear</td></tr>
<tr><td>F; F again; M</td><td>Centre the selection; fit it; mark it</td></tr>
<tr><td>Home; Backspace</td><td>Show everything; undo a zoom</td></tr>
<tr><td>, and . ; ↑, ↓</td><td>The previous or next slice on the track; the lane above or below</td></tr>
<tr><td>[ and ]</td><td>From kernel to launch to operator, and back</td></tr>
<tr><td>/; Enter; Shift+Enter</td><td>Search; next match; previous match</td></tr>
<tr><td>P, or the pin beside a name</td><td>Keep a track on top</td></tr>
<tr><td>Q</td><td>Show or hide the drawer</td></tr>
</table>)";

class SearchField : public QLineEdit {
 public:
  explicit SearchField(TimelineView& view) : view_(view) {
    setAccessibleName("Search the timeline");
    setPlaceholderText("Search  /");
    setClearButtonEnabled(true);
    setFixedWidth(200);
  }

 protected:
  void keyPressEvent(QKeyEvent* event) override {
    if (event->key() == Qt::Key_Return || event->key() == Qt::Key_Enter) {
      view_.goToMatch(event->modifiers().testFlag(Qt::ShiftModifier) ? -1 : 1);
    } else if (event->key() == Qt::Key_Escape) {
      clear();
      view_.setFocus();
    } else {
      QLineEdit::keyPressEvent(event);
    }
  }

 private:
  TimelineView& view_;
};

}  // namespace

TimelinePage::TimelinePage(Workspace& workspace)
    : workspace_(workspace),
      view_(new TimelineView(workspace.traces)),
      verdict_(makeParagraph()),
      stepRow_(makeRow(nullptr)),
      fitStep_(makeButton({})),
      compare_(makeButton({}, "link")),
      legend_(new ClassLegend) {
  setFocusProxy(view_);
  verdict_->setObjectName("Bottleneck");
  QVBoxLayout* head = makeColumn(nullptr, {16, 10, 16, 6}, 8);
  head->addWidget(verdict_);
  head->addLayout(makeToolBar());
  auto* content = new QWidget;
  QVBoxLayout* column = makeColumn(content);
  column->addLayout(head);
  column->addWidget(view_, 1);
  column->addWidget(makeRule());
  column->addLayout(makeFoot());
  makeColumn(this)->addWidget(new TraceFrame(workspace, content));

  connect(&workspace, &Workspace::selectedSliceWanted, view_, &TimelineView::revealSelection);
  connect(&workspace.traces, &TraceState::changed, this, &TimelinePage::takeTraces);
  connect(&workspace.traces, &TraceState::stepChanged, this, [this] {
    if (strips_.size() > 1) judge();
  });
  connect(view_, &TimelineView::drawerWanted, this, &TimelinePage::drawerWanted);
  connect(view_, &TimelineView::helpWanted, this, &TimelinePage::showKeys);
}

QLayout* TimelinePage::makeSearch() {
  auto* search = new SearchField(*view_);
  QLabel* count = makeLabel({}, Tone::Muted);
  connect(search, &QLineEdit::textChanged, view_, &TimelineView::search);
  connect(view_, &TimelineView::searched, count, [search, count](std::size_t matches) {
    count->setText(search->text().isEmpty() ? QString()
                                            : qs(formatExactCount(static_cast<std::int64_t>(matches))) + " found");
  });
  connect(view_, &TimelineView::searchWanted, search, [search] {
    search->setFocus();
    search->selectAll();
  });
  QHBoxLayout* row = makeRow(nullptr);
  row->addWidget(count);
  row->addWidget(search);
  return row;
}

QLayout* TimelinePage::makeToolBar() {
  QPushButton* fitAll = makeButton("Fit all");
  connect(fitStep_, &QPushButton::clicked, view_, &TimelineView::fitStep);
  connect(fitAll, &QPushButton::clicked, view_, &TimelineView::fitAll);
  QHBoxLayout* row = makeRow(nullptr);
  row->addLayout(stepRow_);
  row->addStretch();
  row->addLayout(makeSearch());
  row->addWidget(fitStep_);
  row->addWidget(fitAll);
  return row;
}

QLayout* TimelinePage::makeFoot() {
  QPushButton* save = makeButton("Save image…", "link");
  QPushButton* keys = makeButton("Keys", "link");
  connect(compare_, &QPushButton::clicked, this, &TimelinePage::chooseBaseline);
  connect(save, &QPushButton::clicked, this, &TimelinePage::chooseImageFile);
  connect(keys, &QPushButton::clicked, this, &TimelinePage::showKeys);
  QHBoxLayout* row = makeRow(nullptr, {16, 3, 10, 3}, 2);
  row->addWidget(legend_, 1);
  for (QPushButton* button : {compare_, save, keys}) {
    button->setFont(scaledFont(0.87));
    row->addWidget(button);
  }
  return row;
}

void TimelinePage::takeTraces() {
  TraceState& traces = workspace_.traces;
  // At once, since a strip must not paint a trace that has gone.
  qDeleteAll(std::exchange(strips_, {}));
  clearLayout(stepRow_);
  std::vector<const Trace*> all;
  for (const ShownTrace& shown : traces.shown()) all.push_back(shown.trace.get());
  legend_->display(classSwatches(all));
  bool hasSteps = false;
  for (std::size_t section = 0; section < traces.shown().size(); ++section) {
    const ShownTrace& shown = traces.shown()[section];
    strips_.push_back(shown.step ? new StepStrip(traces, section) : nullptr);
    if (!shown.step) continue;
    const std::string name =
        traces.shown().size() > 1 ? elided(shown.title, 16) : counted(shown.trace->steps.size(), "step");
    if (std::exchange(hasSteps, true)) stepRow_->addSpacing(10);
    stepRow_->addWidget(makeLabel(qs(name), Tone::Muted));
    stepRow_->addWidget(strips_.back());
  }
  fitStep_->setText(hasSteps ? "Fit step" : "Fit work");
  compare_->setText(traces.hasChosenBaseline() ? "Stop comparing" : "Compare with…");
  verdict_->setText(" ");
  judge();
}

void TimelinePage::showEvent(QShowEvent* /*event*/) {
  if (!judged_) judge();
}

void TimelinePage::judge() {
  const std::vector<ShownTrace>& shown = workspace_.traces.shown();
  job_.abandon();
  judged_ = isVisible();
  if (!judged_ || shown.empty()) return;
  const auto scopeOf = [&](const ShownTrace& one) {
    return shown.size() > 1 ? scopeInFocus(one) : Scope::whole(*one.trace);
  };
  job_.start(shown, scopeOf, [this](const SummaryTask::Summaries& summaries) {
    verdict_->setText(qs(summaries->size() > 1
                             ? diffOf(summaries->front(), summaries->back()).sentence
                             : sentenceFor(summaries->front().bottleneck,
                                           settingsBehind(workspace_, workspace_.traces.shown().front()))));
    for (std::size_t section = 0; section < strips_.size(); ++section) {
      const TraceSummary& summary = (*summaries)[section];
      if (strips_[section] != nullptr && !summary.devices.empty()) strips_[section]->setBusyTimes(summary.busyByStep);
    }
  });
}

void TimelinePage::chooseBaseline() {
  TraceState& traces = workspace_.traces;
  if (traces.hasChosenBaseline()) {
    traces.compareWith({});
    return;
  }
  const QString file = QFileDialog::getOpenFileName(this, "Choose a trace as the baseline",
                                                    qs(traces.shown().back().file.parent_path().string()),
                                                    "Traces (*.json *.gz *.sqlite);;All files (*)");
  if (!file.isEmpty()) traces.compareWith(file.toStdString());
}

void TimelinePage::chooseImageFile() {
  try {
    if (const auto file = askWhereToSave(this, "Save the timeline", "timeline", {"png", "svg"}))
      saveImage(view_->scene(), *file);
  } catch (const Error& error) {
    emit workspace_.problem(error);
  }
}

void TimelinePage::showKeys() {
  QMessageBox::about(this, "Timeline keys", kKeys);
}

}  // namespace tb::ui
