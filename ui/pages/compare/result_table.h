#pragma once

#include <QTableWidget>

#include "ui/state/workspace.h"

namespace tb::ui {

class SampleChart;

/// A row for each candidate, the winner first, with its samples drawn across one column. As tall as its rows.
class ResultTable : public QTableWidget {
 public:
  explicit ResultTable(Workspace& workspace);
  void display(const RunResult& result);

 protected:
  void updateGeometries() override;

 private:
  void fillRow(int row, const RunResult& result, const CandidateResult& candidate);

  Workspace& workspace_;
  SampleChart* chart_;
  std::vector<std::string> names_;  // by row
};

}  // namespace tb::ui
