#pragma once

#include <QSplitter>

#include "core/tables/table.h"
#include "core/trace/analysis/scope.h"
#include "ui/state/background_task.h"

class QScrollArea;
class QVBoxLayout;

namespace tb::ui {

class FlameGraph;
class MemoryChart;
class RooflineChart;
class TableView;

/// A table under the figure that goes with it, if any. A figure shows the table's rows, and selects among them.
class TablePane : public QSplitter {
 public:
  /// Gives the action that tries a finding's setting, or null.
  using TrialOf = std::function<std::function<void()>(const std::string&)>;

  TablePane(TableView* view, TrialOf trialOf);
  /// Shows the table of that name. `make` is called on another thread.
  void setTable(std::string_view name, std::function<Table()> make);
  /// Charts the memory over a scope, above the table of what is alive at the moment that is clicked.
  void chartMemory(const std::shared_ptr<const Trace>& trace, const Scope& scope);
  /// The moment that was clicked since the table was set.
  std::optional<Nanoseconds> moment() const { return moment_; }

 private:
  void showFigure();
  void listFindings(const Table& findings);
  void choose(int row);
  void activate(int row);

  TableView* view_;
  TrialOf trialOf_;
  RooflineChart* roofline_;
  MemoryChart* memory_;
  FlameGraph* flames_;
  QScrollArea* flameArea_;
  QVBoxLayout* findings_ = nullptr;
  QScrollArea* findingArea_ = nullptr;
  std::string name_;
  std::weak_ptr<const Trace> charted_;
  std::optional<Nanoseconds> moment_;
  BackgroundTask job_;
};

}  // namespace tb::ui
