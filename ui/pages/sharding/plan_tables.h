#pragma once

#include <QTreeWidget>

#include "core/sharding/plan.h"

namespace tb::ui {

/// A flat table whose first column stretches to fill the width.
class PlanTable : public QTreeWidget {
 public:
  /// A heading that starts with ">" makes its column right-aligned.
  PlanTable(const QString& name, const QStringList& headings);

  QTreeWidgetItem* addRow(const Words& cells);

 protected:
  /// Ctrl+C copies the table.
  void keyPressEvent(QKeyEvent* event) override;
};

PlanTable* makeMeshTable();
/// Fills the table with the plan's ranked meshes, in order.
void showMeshes(PlanTable& table, const sharding::Plan& plan);

PlanTable* makeParameterTable();
/// Lists the parameters with `filter` in their path. Equal layers share a row unless the filter numbers one.
void showParameters(PlanTable& table, const sharding::Plan& plan, const QString& filter);

}  // namespace tb::ui
