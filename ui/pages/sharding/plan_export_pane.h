#pragma once

#include <QWidget>
#include <memory>

#include "core/sharding/plan.h"

class QPlainTextEdit;
class QPushButton;

namespace tb::ui {

class Notice;
class Segments;

/// A plan as each framework takes it.
class PlanExportPane : public QWidget {
 public:
  PlanExportPane();

  /// `model` is what a job loads, and may be empty.
  void display(std::shared_ptr<const sharding::Plan> plan, std::string model);

 private:
  const std::string& target() const;
  void preview();
  void save();

  std::shared_ptr<const sharding::Plan> plan_;
  std::string model_;
  Segments* targets_;
  QPushButton* copy_;
  QPushButton* save_;
  QPlainTextEdit* text_;
  Notice* notice_;
};

}  // namespace tb::ui
