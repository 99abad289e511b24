#include "ui/pages/timeline/timeline_page.h"

#include <QGuiApplication>
#include <QLineEdit>

#include "core/base/units.h"
#include "ui/pages/timeline/trace_frame.h"
#include "ui/timeline/timeline_view.h"
#include "ui/widgets/parts.h"

namespace tb::ui {
namespace {

QWidget* makeLegend() {
  auto* legend = new QWidget;
  QHBoxLayout* row = makeRow(legend, {}, 5);
  for (int index = 0; index <= static_cast<int>(WorkClass::Cpu); ++index) {
    const auto work = static_cast<WorkClass>(index);
    auto* swatch = new QWidget;
    swatch->setFixedSize(9, 9);
    swatch->setStyleSheet("border-radius: 2px; background: " + colorOf(work).name());
    QLabel* name = makeLabel(qs(nameOf(work)), Tone::Muted);
    name->setFont(scaledFont(0.87));
    row->addWidget(swatch);
    row->addWidget(name);
    row->addSpacing(6);
  }
  return legend;
}

QLayout* makeToolBar(TimelineView* view) {
  QLineEdit* search = makeLineEdit("Search the timeline", "Search  /");
  search->setFixedWidth(240);
  QLabel* count = makeLabel({}, Tone::Muted);
  QObject::connect(search, &QLineEdit::textChanged, view, [view, count](const QString& text) {
    const auto found = static_cast<std::int64_t>(view->search(text));
    count->setText(text.isEmpty() ? QString() : qs(formatExactCount(found)) + " found");
  });
  QObject::connect(search, &QLineEdit::returnPressed, view, [view] {
    view->goToMatch(QGuiApplication::keyboardModifiers().testFlag(Qt::ShiftModifier) ? -1 : 1);
  });
  QObject::connect(view, &TimelineView::searchWanted, search, qOverload<>(&QWidget::setFocus));

  QHBoxLayout* row = makeRow(nullptr, {16, 10, 16, 6});
  row->addWidget(search);
  row->addWidget(count, 1);
  for (const auto& [title, action] :
       {std::pair("Fit step", &TimelineView::fitStep), std::pair("Fit all", &TimelineView::fitAll)}) {
    QPushButton* button = makeButton(title);
    QObject::connect(button, &QPushButton::clicked, view, action);
    row->addWidget(button);
  }
  return row;
}

}  // namespace

TimelinePage::TimelinePage(Workspace& workspace) {
  auto* view = new TimelineView(workspace.traces);
  connect(&workspace, &Workspace::selectedSliceWanted, view, &TimelineView::revealSelection);
  setFocusProxy(view);

  QLabel* keys = makeLabel("W S or Ctrl+wheel zoom · A D pan · drag to measure · F fit", Tone::Muted);
  keys->setFont(scaledFont(0.87));
  keys->setAlignment(Qt::AlignRight | Qt::AlignVCenter);
  keys->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
  QHBoxLayout* foot = makeRow(nullptr, {16, 5, 16, 5});
  foot->addWidget(makeLegend());
  foot->addWidget(keys, 1);

  auto* content = new QWidget;
  QVBoxLayout* column = makeColumn(content);
  column->addLayout(makeToolBar(view));
  column->addWidget(view, 1);
  column->addWidget(makeRule());
  column->addLayout(foot);
  makeColumn(this)->addWidget(new TraceFrame(workspace, content));
}

}  // namespace tb::ui
