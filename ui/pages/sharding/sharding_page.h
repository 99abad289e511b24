#pragma once

#include <QWidget>
#include <memory>

#include "core/sharding/plan.h"
#include "ui/state/background_task.h"

class QLabel;
class QLineEdit;
class QPushButton;
class QStackedWidget;
class QVBoxLayout;

namespace tb::ui {

class ByteBar;
class DeviceGrid;
class Notice;
class Placeholder;
class PlanExportPane;
class PlanForm;
class PlanTable;
class RulesPane;
class Segments;
class Workspace;

/// Plans the selected candidate's mesh and partition rules for any cluster, without running on it.
class ShardingPage : public QWidget {
 public:
  explicit ShardingPage(Workspace& workspace);

 protected:
  void showEvent(QShowEvent* event) override;
  void hideEvent(QHideEvent* event) override;

 private:
  QWidget* makeBody();
  QWidget* makeOverview();
  QWidget* makeMeshes();
  QWidget* makeParameters();

  void setSetting(const std::string& key, const Value& value);
  void applyFix(const Fix& fix);
  void applyChosenMesh();
  sharding::FrameworkChoice frameworkFor(const Settings& settings) const;
  void replan();
  bool explainMissingModel();
  void showPlan();
  void showView(int view);
  void showFindings();
  void showFinding(Notice& notice, const Diagnostic& finding, bool alone);

  Workspace& workspace_;
  std::shared_ptr<const sharding::Model> model_;  // made when it is first needed
  std::shared_ptr<const sharding::Plan> plan_;

  PlanForm* form_;
  QLabel* title_;
  QLabel* conditions_;
  Notice* notice_;
  QWidget* overview_ = nullptr;
  DeviceGrid* grid_;
  ByteBar* memory_;
  ByteBar* traffic_;
  Segments* views_;
  QStackedWidget* details_;
  QLabel* ranking_;
  QPushButton* apply_;
  PlanTable* meshes_;
  QLineEdit* filter_;
  PlanTable* parameters_;
  RulesPane* rules_;
  QVBoxLayout* findings_ = nullptr;
  PlanExportPane* export_;
  Placeholder* placeholder_ = nullptr;
  BackgroundTask planning_;
};

}  // namespace tb::ui
