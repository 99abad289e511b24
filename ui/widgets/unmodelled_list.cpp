#include "ui/widgets/unmodelled_list.h"

#include <QLabel>
#include <QScrollArea>

#include "ui/base/strings.h"
#include "ui/widgets/notice.h"
#include "ui/widgets/parts.h"

namespace tb::ui {

UnmodelledList::UnmodelledList()
    : summary_(new Notice), rows_(makeParagraph({}, Tone::Muted)), scrolling_(makeScrolling(rows_)) {
  constexpr int kVisibleLines = 9;
  rows_->setObjectName("Not modelled");
  rows_->setAlignment(Qt::AlignTop);
  scrolling_->setMaximumHeight(kVisibleLines * fontMetrics().lineSpacing());
  QVBoxLayout* column = makeColumn(this, {}, 8);
  column->addWidget(summary_);
  column->addWidget(scrolling_);
  hide();
}

void UnmodelledList::display(const Unmodelled& unmodelled, const std::string& remedy) {
  unmodelled_ = unmodelled;
  remedy_ = remedy;
  refresh();
}

void UnmodelledList::refresh() {
  setVisible(!unmodelled_.empty());
  Words lines;
  for (const UnmodelledKey& one : unmodelled_) lines.push_back(elided(one.key, 60) + ": " + one.why);
  rows_->setText(qs(join(lines, "\n")));
  scrolling_->setVisible(isExpanded_);
  const std::vector<Action> toggle{{isExpanded_ ? "Hide list" : "Show list", [this] {
                                      isExpanded_ = !isExpanded_;
                                      refresh();
                                    }}};
  if (const Words lacking = standInKeys(unmodelled_); !lacking.empty() && !remedy_.empty()) {
    summary_->set(Tone::Warning,
                  qs("The study is a stand-in, and gets no winner: it lacks the job's " +
                     elided(listed(lacking, "and"), 120) + "."),
                  qs(remedy_), toggle);
  } else {
    summary_->set(Tone::Muted,
                  qs("The study assumes or leaves out " + counted(unmodelled_.size(), "value") + " of the job."), {},
                  toggle);
  }
}

}  // namespace tb::ui
