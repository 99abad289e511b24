#pragma once

#include <QFrame>
#include <QStringList>

class QButtonGroup;

namespace tb::ui {

/// A choice of a few, all visible.
class Segments : public QFrame {
  Q_OBJECT

 public:
  Segments(const QString& name, const QStringList& choices);

  int current() const;
  void setCurrent(int index);
  void setText(int index, const QString& text);
  void setOffered(int index, bool offered);

 signals:
  /// Only when the user chooses.
  void chosen(int index);

 private:
  QButtonGroup* group_;
};

}  // namespace tb::ui
