#include "ui/shell/command_palette.h"

#include <QCoreApplication>
#include <QHeaderView>
#include <QKeyEvent>
#include <QLineEdit>
#include <QMainWindow>
#include <QMenuBar>
#include <QPointer>
#include <QRegularExpression>
#include <QTreeWidget>

#include "ui/widgets/parts.h"

namespace tb::ui {
namespace {

constexpr QSize kSize{560, 380};

struct Command {
  QString title;
  QString menu;
  QPointer<QAction> action;
};

QString titleOf(const QAction& action) {
  static const QRegularExpression kMnemonic("&(.)");
  return action.text().replace(kMnemonic, "\\1");
}

void collect(const QList<QAction*>& actions, const QString& place, std::vector<Command>& commands) {
  for (QAction* action : actions) {
    if (action->isSeparator() || !action->isEnabled() || !action->isVisible()) continue;
    if (QMenu* menu = action->menu()) {
      emit menu->aboutToShow();  // some fill themselves then
      collect(menu->actions(), place.isEmpty() ? titleOf(*action) : titleOf(*action) + ", in " + place, commands);
    } else {
      commands.push_back({titleOf(*action), place, action});
    }
  }
}

class Palette : public QWidget {
 public:
  explicit Palette(QMainWindow& window)
      : QWidget(&window, Qt::Popup), filter_(makeLineEdit("Command", "Find a command")), list_(new QTreeWidget) {
    setAttribute(Qt::WA_DeleteOnClose);
    setAttribute(Qt::WA_StyledBackground);
    setObjectName("palette");
    collect(window.menuBar()->actions(), {}, commands_);
    list_->setAccessibleName("Commands");
    list_->setColumnCount(3);
    list_->setHeaderHidden(true);
    list_->setRootIsDecorated(false);
    list_->setFocusPolicy(Qt::NoFocus);
    list_->setTextElideMode(Qt::ElideMiddle);
    list_->header()->setStretchLastSection(false);
    list_->header()->setSectionResizeMode(QHeaderView::ResizeToContents);
    list_->header()->setSectionResizeMode(0, QHeaderView::Stretch);
    QVBoxLayout* column = makeColumn(this, {8, 8, 8, 8}, 8);
    column->addWidget(filter_);
    column->addWidget(list_);
    connect(filter_, &QLineEdit::textChanged, this, &Palette::showMatches);
    connect(filter_, &QLineEdit::returnPressed, this, &Palette::triggerCurrent);
    connect(list_, &QTreeWidget::itemClicked, this, &Palette::triggerCurrent);
    showMatches();
    setGeometry({window.mapToGlobal(QPoint((window.width() - kSize.width()) / 2, 72)), kSize});
    filter_->setFocus();
  }

 protected:
  /// Moves the selection on Up and Down, which the filter field does not consume.
  void keyPressEvent(QKeyEvent* event) override {
    const int step = event->key() == Qt::Key_Down ? 1 : event->key() == Qt::Key_Up ? -1 : 0;
    const int count = list_->topLevelItemCount();
    if (step == 0 || count == 0) {
      QWidget::keyPressEvent(event);
      return;
    }
    list_->setCurrentItem(list_->topLevelItem((list_->currentIndex().row() + step + count) % count));
  }

 private:
  void showMatches() {
    const QString typed = filter_->text().trimmed();
    const QStringList words = typed.split(' ', Qt::SkipEmptyParts);
    list_->clear();
    int leading = 0;  // titles that begin with what was typed come first
    for (std::size_t index = 0; index < commands_.size(); ++index) {
      const auto& [title, menu, action] = commands_[index];
      const QString text = title + ' ' + menu;
      const auto occurs = [&](const QString& word) { return text.contains(word, Qt::CaseInsensitive); };
      if (action.isNull() || !std::all_of(words.begin(), words.end(), occurs)) continue;
      auto* item = new QTreeWidgetItem({title, menu, action->shortcut().toString(QKeySequence::NativeText)});
      item->setData(0, Qt::UserRole, QVariant::fromValue(index));
      item->setSizeHint(0, {0, fontMetrics().height() * 8 / 5});
      for (const int column : {1, 2}) item->setForeground(column, colors()[Tone::Muted]);
      const bool leads = title.startsWith(typed, Qt::CaseInsensitive);
      list_->insertTopLevelItem(leads ? leading++ : list_->topLevelItemCount(), item);
    }
    list_->setCurrentItem(list_->topLevelItem(0));
  }

  void triggerCurrent() {
    if (list_->currentItem() == nullptr) return;
    QAction* action = commands_[list_->currentItem()->data(0, Qt::UserRole).value<std::size_t>()].action;
    close();
    // Once the focus is back where the command expects it.
    if (action != nullptr) QMetaObject::invokeMethod(action, &QAction::trigger, Qt::QueuedConnection);
  }

  std::vector<Command> commands_;
  QLineEdit* filter_;
  QTreeWidget* list_;
};

}  // namespace

void showCommandPalette(QMainWindow& window) {
  (new Palette(window))->show();
}

}  // namespace tb::ui
