#pragma once

#include <QCompleter>

#include "core/hardware/capabilities.h"

class QKeyEvent;
class QStringListModel;

namespace tb::ui {

/// Offers Inductor's options, and other keys and values, under the cursor of a text field.
class FieldCompleter : public QCompleter {
 public:
  /// `insert` replaces that many characters before the cursor with a word.
  FieldCompleter(QWidget* field, const std::function<void(qsizetype, const QString&)>& insert);

  /// Shows or hides the list for the text before the cursor. `ours` is false in a framework's file.
  void offer(const QString& before, const Capabilities& capabilities, bool ours, QRect cursor);
  /// Whether the list is open and this key is for it.
  bool wants(const QKeyEvent& event) const;

 private:
  QStringListModel* words_;
  qsizetype typed_ = 0;
};

}  // namespace tb::ui
