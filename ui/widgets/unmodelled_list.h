#pragma once

#include <QWidget>

#include "core/settings/sections/unmodelled.h"

class QLabel;
class QScrollArea;

namespace tb::ui {

class Notice;

/// Says how much of a job its study lacks, and on request lists each key with the reason. Hidden if it lacks nothing.
class UnmodelledList : public QWidget {
 public:
  UnmodelledList();

  /// With a `remedy`, it also warns if the study is a stand-in.
  void display(const Unmodelled& unmodelled, const std::string& remedy = {});

 private:
  void refresh();

  Unmodelled unmodelled_;
  std::string remedy_;
  bool isExpanded_ = false;
  Notice* summary_;
  QLabel* rows_;
  QScrollArea* scrolling_;
};

}  // namespace tb::ui
