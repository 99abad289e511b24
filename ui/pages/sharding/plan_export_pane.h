#pragma once

#include <QWidget>
#include <memory>

#include "core/sharding/plan.h"
#include "core/targets/target.h"

class QPlainTextEdit;
class QPushButton;

namespace tb::ui {

class Notice;
class Segments;

/// Previews, copies and saves a sharding plan in each framework's format.
class PlanExportPane : public QWidget {
 public:
  PlanExportPane();

  /// Shows a plan. `model` names the model that a job would load, and may be empty.
  void display(std::shared_ptr<const sharding::Plan> plan, std::string model);

 private:
  const Target& target() const;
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
