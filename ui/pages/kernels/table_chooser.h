#pragma once

#include <QWidget>
#include <vector>

#include "core/trace/analysis/summary_tables.h"

namespace tb::ui {

class Segments;

/// Chooses one of summaryTables(): its family in one row of segments, and another view of that family in a second.
class TableChooser : public QObject {
  Q_OBJECT

 public:
  explicit TableChooser(QObject* parent);

  QWidget* families() const;
  QWidget* views() const;
  std::string_view current() const { return summaryTables()[current_].name; }
  /// Offers the tables that are true here, by index. If the current one is not, or with `reset`, it goes to the first
  /// that is offered from `preferred` on.
  void offer(std::vector<bool> offered, std::string_view preferred, bool reset);

 signals:
  void chosen();

 private:
  void select(std::size_t index);

  Segments* families_;
  Segments* views_;
  std::vector<bool> offered_;
  std::size_t current_ = 0;
};

}  // namespace tb::ui
