#include "ui/pages/compare/why_pane.h"

#include "core/trace/analysis/diff.h"
#include "core/trace/analysis/findings/taken_advice.h"
#include "ui/widgets/parts.h"
#include "ui/widgets/split_bars.h"

namespace tb::ui {

WhyPane::WhyPane(Workspace& workspace)
    : workspace_(workspace),
      heading_(makeSectionHeading({})),
      reason_(makeParagraph()),
      next_(makeParagraph({}, Tone::Muted)),
      bars_(new SplitBars) {
  reason_->setObjectName("Why");
  QPushButton* tables = makeButton("Show the tables", "link");
  connect(tables, &QPushButton::clicked, this, [this] { emit workspace_.pageWanted(Page::Kernels); });
  QHBoxLayout* top = makeRow(nullptr);
  top->addWidget(heading_, 1);
  top->addWidget(tables);
  QVBoxLayout* column = makeColumn(this, {0, 0, 0, 10}, 6);
  column->addLayout(top);
  column->addWidget(reason_);
  column->addWidget(bars_);
  column->addWidget(next_);
  hide();
  connect(&workspace.traces, &TraceState::changed, this, &WhyPane::compute);
  connect(&workspace.run, &RunState::resultChanged, this, &WhyPane::display);
}

const CandidateResult* WhyPane::tracedCandidate() const {
  const std::vector<ShownTrace>& shown = workspace_.traces.shown();
  const CandidateResult* candidate = shown.empty() ? nullptr : workspace_.run.find(shown.back().title);
  const bool isOwn = candidate != nullptr && workspace_.run.folder().member(candidate->trace) == shown.back().file;
  return isOwn && !workspace_.traces.hasChosenBaseline() ? candidate : nullptr;
}

void WhyPane::compute() {
  job_.abandon();
  summaries_.reset();
  hide();
  if (tracedCandidate() == nullptr) return;
  job_.start(
      workspace_.traces.shown(), [](const ShownTrace& shown) { return Scope::medianStep(*shown.trace); },
      [this](const SummaryTask::Summaries& summaries) {
        summaries_ = summaries;
        display();
      });
}

void WhyPane::display() {
  const CandidateResult* candidate = summaries_ ? tracedCandidate() : nullptr;
  setVisible(candidate != nullptr);
  if (candidate == nullptr) return;
  const std::vector<ShownTrace>& shown = workspace_.traces.shown();
  const TraceSummary& own = summaries_->back();
  std::string heading = "Where the time goes";
  std::string note = "From the median step of a traced run, which the profiler slows.";
  if (summaries_->size() == 1) {
    reason_->setText(qs(sentenceFor(own.bottleneck, candidate->settings)));
    bars_->display({{qs(candidate->name), own.typical.split}});
  } else {
    const TraceDiff diff = diffOf(summaries_->front(), own);
    const bool isFaster = candidate->verdict == Verdict::Faster;
    if (isFaster || candidate->verdict == Verdict::Slower) {
      const bool agrees = isFaster == (diff.after.total() < diff.before.total());
      if (agrees) heading = isFaster ? "Why it is faster" : "Why it is slower";
      if (!agrees)
        note =
            "The traced steps contradict the timing, so they do not explain it. Trust the timing, which no profiler "
            "slowed.";
    }
    reason_->setText(qs(diff.sentence));
    bars_->display({{qs(shown.front().title), diff.before}, {qs(candidate->name), diff.after}});
    note = sentenceFor(own.bottleneck, candidate->settings) + " " + note;
  }
  heading_->setText(qs(heading).toUpper());
  next_->setText(qs(note));
}

}  // namespace tb::ui
