#pragma once

#include <QWidget>
#include <vector>

#include "core/settings/study/study.h"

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

  /// Shows the values and their findings. `where` is their canonical path in the study.
  void display(const FieldValues& values, const Study& study, const Path& where, const Capabilities& capabilities);
  /// Sets the settings that a script has of its own, to show under their fields at the next display().
  void setScriptSettings(Value own) { own_ = std::move(own); }
  void setFilter(const QString& text, bool changedOnly);

 signals:
  void edited(const tb::Field& field, const tb::Value& value);
  void turnedOff(const tb::Field& field);
  void fixChosen(const tb::Fix& fix);
  /// Emitted when the pointer or the focus enters a field.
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
    bool applies = true;
  };

  Row makeFieldRow(const Field& field);
  void showFindings(const Row& row, const Diagnostics& diagnostics, const Path& path);
  void showScriptSetting(const Row& row, const FieldValues& values);
  void applyFilter();

  std::vector<Row> rows_;
  Value own_;
  QString filter_;
  bool changedOnly_ = false;
};

}  // namespace tb::ui
