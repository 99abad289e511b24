#include "ui/widgets/field_completer.h"

#include <QAbstractItemView>
#include <QKeyEvent>
#include <QStringListModel>

#include "core/settings/schema/completion.h"
#include "ui/base/strings.h"
#include "ui/theme/theme.h"

namespace tb::ui {

FieldCompleter::FieldCompleter(QWidget* field, const std::function<void(qsizetype, const QString&)>& insert)
    : QCompleter(field), words_(new QStringListModel(this)) {
  setModel(words_);
  setWidget(field);
  setCompletionMode(UnfilteredPopupCompletion);
  popup()->setFont(codeFont());
  popup()->setAccessibleName("Completions");
  connect(this, qOverload<const QString&>(&QCompleter::activated), this,
          [this, insert](const QString& word) { insert(typed_, word); });
}

void FieldCompleter::offer(const QString& before, const Capabilities& capabilities, bool ours, QRect cursor) {
  const Completions found = completionsAfter(before.toStdString(), capabilities, ours);
  QStringList words;
  for (const std::string& word : found.words) words.append(qs(word));
  words_->setStringList(words);
  typed_ = qs(found.typed).size();
  if (words.isEmpty()) {
    popup()->hide();
    return;
  }
  cursor.setWidth(popup()->sizeHintForColumn(0) + 24);
  complete(cursor);
  popup()->setCurrentIndex(completionModel()->index(0, 0));
}

bool FieldCompleter::wants(const QKeyEvent& event) const {
  return popup()->isVisible() &&
         QList<int>{Qt::Key_Return, Qt::Key_Enter, Qt::Key_Tab, Qt::Key_Escape}.contains(event.key());
}

}  // namespace tb::ui
