#pragma once

#include <QTreeWidget>

#include "core/sharding/plan.h"

namespace tb::ui {

/// A flat table in the house style, whose first column takes the room that is left.
class PlanTable : public QTreeWidget {
 public:
  /// A heading that starts with ">" is that of a right-aligned column.
  PlanTable(const QString& name, const QStringList& headings);

  QTreeWidgetItem* addRow(const Words& cells);

 protected:
  /// Ctrl+C copies the table.
  void keyPressEvent(QKeyEvent* event) override;
};

PlanTable* makeMeshTable();
/// A row for each of the ranking's meshes, in its order.
void showMeshes(PlanTable& table, const sharding::Plan& plan);

PlanTable* makeParameterTable();
/// Those with `filter` in their path. Equal layers share a row unless one is asked for by its number.
void showParameters(PlanTable& table, const sharding::Plan& plan, const QString& filter);

}  // namespace tb::ui
