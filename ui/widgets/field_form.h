#pragma once

#include <QWidget>
#include <vector>

#include "core/settings/study.h"

class QLabel;
class QToolButton;
class QVBoxLayout;

namespace tb::ui {

class FieldEditor;

/// A form generated from a table of the schema, with each finding under its field.
class FieldForm : public QWidget {
  Q_OBJECT

 public:
  explicit FieldForm(const Fields& fields);

  /// `where` is the canonical path of the values in the study.
  void display(const FieldValues& values, const Study& study, const Path& where, const Capabilities& capabilities);
  void setFilter(const QString& text, bool changedOnly);

 signals:
  void edited(const tb::Field& field, const tb::Value& value);
  void fixChosen(const tb::Fix& fix);
  /// The pointer or the focus has come to this field.
  void pointedAt(const tb::Field& field);

 protected:
  bool eventFilter(QObject* watched, QEvent* event) override;

 private:
  struct Row {
    const Field* field = nullptr;
    QLabel* heading = nullptr;  // of its section
    QWidget* widget = nullptr;
    QLabel* mark = nullptr;
    FieldEditor* editor = nullptr;
    QToolButton* reset = nullptr;
    QVBoxLayout* notices = nullptr;
    bool changed = false;
  };

  Row makeFieldRow(const Field& field);
  void showFindings(const Row& row, const Diagnostics& diagnostics, const Path& path);
  void applyFilter();

  std::vector<Row> rows_;
  QString filter_;
  bool changedOnly_ = false;
};

}  // namespace tb::ui
