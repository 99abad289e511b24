#pragma once

#include <QWidget>
#include <functional>

#include "core/sharding/plan.h"

class QCheckBox;
class QComboBox;
class QGridLayout;
class QLabel;
class QLineEdit;

namespace tb::ui {

class Segments;

/// What a plan is for. The mesh and the dtype are the candidate's; the cluster and the step belong to this form, since
/// they are those of a job elsewhere, not of a measurement here.
class PlanForm : public QWidget {
 public:
  using SetSetting = std::function<void(const std::string& key, const Value& value)>;

  PlanForm(std::function<void()> changed, SetSetting setSetting);

  void showSettings(const Settings& settings, const Capabilities& capabilities);
  /// What blank fields stood for, and whether the sizes multiply to the devices.
  void showPlan(const sharding::Plan& plan);
  /// Throws Error, which names the field, if one cannot be read.
  sharding::Request request(std::shared_ptr<const sharding::Model> model, const Settings& settings,
                            const Conditions& workload) const;

 private:
  struct AxisRow {
    QLineEdit* size;
    QLineEdit* acrossHosts;
  };

  QLayout* makeCluster();
  QLayout* makeStep();
  QLineEdit* makeField(const QString& name, const QString& placeholder = {});
  void makeAxes(const Words& names);
  void editSizes(const char* key, QLineEdit* AxisRow::* field);
  void showSizes(const Value& sizes, QLineEdit* AxisRow::* field);

  std::function<void()> changed_;
  SetSetting setSetting_;
  std::vector<Gpu> gpus_;  // as in gpu_
  Words names_;
  std::vector<AxisRow> axes_;

  QLineEdit* devices_;
  QLineEdit* hosts_;
  QComboBox* gpu_;
  QLineEdit* memory_;
  QGridLayout* axisRows_;
  QLabel* acrossHeading_;
  QLabel* product_;
  Segments* task_;
  QLineEdit* batch_;
  QLineEdit* sequence_;
  QLineEdit* microBatches_;
  QComboBox* dtype_;
  QComboBox* optimizer_;
  QCheckBox* checkpointing_;
};

}  // namespace tb::ui
