#include "ui/shell/candidate_list.h"

#include <QAction>
#include <QLineEdit>
#include <QListWidget>
#include <QPainter>
#include <QStyledItemDelegate>
#include <QToolButton>

#include "core/settings/study/study_edits.h"
#include "ui/state/candidate_summary.h"
#include "ui/widgets/parts.h"

namespace tb::ui {
namespace {

/// Draws straight from the workspace, so that a repaint is all that progress needs.
class CandidateDelegate : public QStyledItemDelegate {
 public:
  using Rename = std::function<void(const std::string& name, const std::string& newName)>;

  CandidateDelegate(const Workspace& workspace, Rename rename, QObject* parent)
      : QStyledItemDelegate(parent), workspace_(workspace), rename_(std::move(rename)) {}

  QSize sizeHint(const QStyleOptionViewItem& option, const QModelIndex& /*index*/) const override {
    return {100, option.fontMetrics.height() * 3};
  }

  void paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const override {
    const Candidate* candidate = workspace_.study().find(index.data().toString().toStdString());
    if (candidate == nullptr) return;
    const bool selected = candidate == workspace_.selected();
    const QRect card = option.rect.adjusted(8, 1, -8, -1);
    painter->save();
    painter->setRenderHint(QPainter::Antialiasing);
    const bool ringed = option.state.testFlags(QStyle::State_HasFocus | QStyle::State_KeyboardFocusChange);
    painter->setPen(ringed ? QPen(colors().accent) : QPen(Qt::NoPen));
    painter->setBrush(selected                                         ? colors().selection
                      : option.state.testFlag(QStyle::State_MouseOver) ? translucent(colors().line, 0.35)
                                                                       : QColor(Qt::transparent));
    painter->drawRoundedRect(card, 6, 6);

    const QRect badge(card.left() + 8, card.center().y() - 11, 24, 24);
    painter->setPen(Qt::NoPen);
    painter->setBrush(selected ? colors().accent : translucent(colors().line, 0.7));
    painter->drawRoundedRect(badge, 6, 6);
    painter->setFont(scaledFont(0.87, QFont::DemiBold));
    painter->setPen(selected ? colors().surface : colors().muted);
    painter->drawText(badge, Qt::AlignCenter, qs(workspace_.letterOf(candidate->name)));

    const CandidateSummary summary = summarize(workspace_, *candidate);
    QRect text = card.adjusted(42, 0, -8, 0);
    if (!summary.icon.isEmpty()) {
      icon(summary.icon, summary.icon == "warning" ? Tone::Warning : summary.tone)
          .paint(painter, {text.right() - 16, text.center().y() - 7, 16, 16});
      text.adjust(0, 0, -22, 0);
    }
    QRect first = text.adjusted(0, 0, 0, -text.height() / 2 + 1);
    painter->setFont(scaledFont(0.87));
    drawLine(*painter, first.translated(0, first.height()), Qt::AlignTop, summary.text, summary.tone);
    if (candidate->name == workspace_.study().baseline) {
      drawLine(*painter, first.adjusted(0, 0, 0, -1), Qt::AlignBottom | Qt::AlignRight, "baseline", Tone::Muted);
      first.adjust(0, 0, -painter->fontMetrics().horizontalAdvance("baseline "), 0);
    }
    painter->setFont(scaledFont(1, QFont::DemiBold));
    drawLine(*painter, first, Qt::AlignBottom, qs(candidate->name), Tone::Text);
    painter->restore();
  }

  void updateEditorGeometry(QWidget* editor, const QStyleOptionViewItem& option,
                            const QModelIndex& /*index*/) const override {
    editor->setGeometry(option.rect.adjusted(44, 6, -12, -6));
  }

  /// Renames the candidate in the study, which the list only mirrors.
  void setModelData(QWidget* editor, QAbstractItemModel* /*model*/, const QModelIndex& index) const override {
    rename_(index.data().toString().toStdString(), static_cast<QLineEdit*>(editor)->text().trimmed().toStdString());
  }

 private:
  static void drawLine(QPainter& painter, const QRect& area, int flags, const QString& text, Tone tone) {
    painter.setPen(colors()[tone]);
    const Qt::TextElideMode cut = text.contains(' ') ? Qt::ElideRight : Qt::ElideMiddle;  // names differ at their ends
    painter.drawText(area, flags | Qt::TextSingleLine, painter.fontMetrics().elidedText(text, cut, area.width()));
  }

  const Workspace& workspace_;
  Rename rename_;
};

}  // namespace

CandidateList::CandidateList(Workspace& workspace) : workspace_(workspace), list_(new QListWidget) {
  setObjectName("sidebar");
  setAttribute(Qt::WA_StyledBackground);
  setMinimumWidth(190);
  setContextMenuPolicy(Qt::ActionsContextMenu);
  list_->setAccessibleName("Candidates");
  list_->setMouseTracking(true);
  list_->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
  list_->setEditTriggers(QAbstractItemView::DoubleClicked);
  list_->setItemDelegate(new CandidateDelegate(workspace, std::bind_front(&CandidateList::rename, this), list_));
  makeActions();

  QToolButton* addButton = makeIconButton("plus", "Add a candidate");
  connect(addButton, &QToolButton::clicked, actions().front(), &QAction::trigger);
  QHBoxLayout* top = makeRow(nullptr, {16, 8, 12, 6});
  top->addWidget(makeSectionHeading("Candidates"), 1);
  top->addWidget(addButton);
  QVBoxLayout* column = makeColumn(this);
  column->addLayout(top);
  column->addWidget(list_);

  connect(list_, &QListWidget::currentTextChanged, this,
          [this](const QString& name) { workspace_.select(name.toStdString()); });
  connect(&workspace.document, &StudyDocument::changed, this, &CandidateList::display);
  connect(&workspace, &Workspace::selectionChanged, this, &CandidateList::display);
  for (const auto signal : {&RunState::resultChanged, &RunState::progressed}) {
    connect(&workspace.run, signal, list_->viewport(), qOverload<>(&QWidget::update));
  }
  display();
}

void CandidateList::makeActions() {
  // Each gets a copy of the selected candidate, since an edit replaces the study.
  const auto addFor = [this](const char* title, const QKeySequence& keys,
                             const std::function<void(const Candidate&)>& action) {
    addAction(title, keys, this, [this, action] { action(Candidate(*workspace_.selected())); });
  };
  addFor("&Add candidate", QKeySequence("Ctrl+N"), [this](const Candidate&) { add("candidate", {}); });
  addFor("&Duplicate", QKeySequence("Ctrl+D"), [this](const Candidate& one) { add(one.name, one.settings); });
  addFor("&Rename", Qt::Key_F2, [this](const Candidate&) { list_->editItem(list_->currentItem()); });
  addFor("Use as &baseline", {}, [this](const Candidate& one) {
    workspace_.edit([&](const Study& study) { return chooseBaseline(study, one.name); });
  });
  addFor("De&lete", {}, [this](const Candidate& one) {
    workspace_.edit([&](const Study& study) { return removeCandidate(study, one.name); });
  });
}

void CandidateList::add(const std::string& name, const Settings& settings) {
  const std::string unused = unusedName(workspace_.study(), name);
  if (!workspace_.edit([&](const Study& study) { return addCandidate(study, unused, settings); })) return;
  workspace_.select(unused);
  emit workspace_.pageWanted(Page::Settings);
}

void CandidateList::rename(const std::string& name, const std::string& newName) {
  if (newName.empty() || newName == name) return;
  workspace_.edit([&](const Study& study) { return renameCandidate(study, name, newName); });
}

void CandidateList::display() {
  const std::vector<Candidate>& candidates = workspace_.study().candidates;
  const QSignalBlocker quiet(list_);
  while (list_->count() > std::ssize(candidates)) delete list_->item(list_->count() - 1);
  int row = 0;
  for (const Candidate& candidate : candidates) {
    if (row == list_->count()) list_->addItem(QString());
    QListWidgetItem* item = list_->item(row++);
    item->setText(qs(candidate.name));
    item->setFlags(item->flags() | Qt::ItemIsEditable);
    if (&candidate == workspace_.selected()) list_->setCurrentItem(item);
  }
  for (QAction* action : actions()) action->setEnabled(workspace_.selected() != nullptr);
  list_->viewport()->update();
}

}  // namespace tb::ui
