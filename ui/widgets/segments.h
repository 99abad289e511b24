#pragma once

#include <QFrame>
#include <QStringList>

class QButtonGroup;

namespace tb::ui {

/// A segmented control: a row of buttons, of which one is selected.
class Segments : public QFrame {
  Q_OBJECT

 public:
  Segments(const QString& name, const QStringList& choices);

  int current() const;
  void setCurrent(int index);
  void setText(int index, const QString& text);
  void setOffered(int index, bool offered);

 signals:
  /// Emitted when the user chooses a segment, and not by setCurrent().
  void chosen(int index);

 private:
  QButtonGroup* group_;
};

}  // namespace tb::ui
