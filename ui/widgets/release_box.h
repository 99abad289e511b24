#pragma once

#include <QComboBox>

#include "core/targets/target.h"

namespace tb::ui {

/// Chooses the release of a framework whose rules apply. Hidden where no release differs.
class ReleaseBox : public QComboBox {
 public:
  ReleaseBox();

  void display(const Target& target, const std::string& version);
  /// The selected release, or empty for the default rules.
  std::string version() const { return currentData().toString().toStdString(); }

 private:
  const Target* target_ = nullptr;
};

}  // namespace tb::ui
