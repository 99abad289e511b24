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

/// The inputs of a sharding plan. The mesh and the dtype are stored in the candidate. The step starts as the study's.
/// It is kept in this form with the cluster and the framework, since they describe a job elsewhere.
class PlanForm : public QWidget {
 public:
  using SetSetting = std::function<void(const std::string& key, const Value& value)>;

  PlanForm(std::function<void()> changed, SetSetting setSetting);

  void showSettings(const Settings& settings, const Capabilities& capabilities);
  /// Makes the step that of the study. What was entered stays, until the study's own value changes.
  void followWorkload(const Settings& settings, const Conditions& workload);
  /// The framework that the user has named, if any.
  std::optional<sharding::Framework> framework() const;
  /// Shows the defaults that blank fields took, and whether the axis sizes multiply to the device count.
  void showPlan(const sharding::Plan& plan);
  /// Builds the planner's request from the fields. Throws Error, naming the field, if one is invalid.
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
  void editSizes(std::string_view key, QLineEdit* AxisRow::* field);
  void showSizes(const Value& sizes, QLineEdit* AxisRow::* field);

  std::function<void()> changed_;
  SetSetting setSetting_;
  std::vector<Gpu> gpus_;  // in the order of gpu_'s items
  Words names_;
  Value followed_;  // the study's step, as last seen
  std::vector<AxisRow> axes_;

  QComboBox* framework_;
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
