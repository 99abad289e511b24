#pragma once

#include <QWidget>

#include "core/base/text.h"
#include "core/sharding/weights.h"

namespace tb::ui {

/// The colour of a mesh axis, the same in both themes.
QColor axisColor(std::string_view name);

/// Draws a mesh's devices, grouped by host. The peers of the selected device take the colour of the axis that they
/// share with it, which shows what traffic crosses hosts.
class DeviceGrid : public QWidget {
 public:
  DeviceGrid();

  /// Shows a mesh: its axes' names, sizes and sizes across hosts. Empty sizes draw nothing.
  void display(const Words& names, const sharding::Sizes& dims, const sharding::Sizes& hostsAlong);

 protected:
  void paintEvent(QPaintEvent* event) override;
  void mouseMoveEvent(QMouseEvent* event) override;
  void mousePressEvent(QMouseEvent* event) override;
  void keyPressEvent(QKeyEvent* event) override;

 private:
  struct Geometry {
    int pitch = 0;  // of devices, in pixels
    int gap = 0;
    int padding = 0;
    std::int64_t columns = 1;  // of devices in a host
    QSize host;                // with the space after it
    std::int64_t hostColumns = 1;
    std::int64_t shownHosts = 0;
  };

  Geometry arrange() const;
  QRect hostRect(const Geometry& geometry, std::int64_t host) const;
  QRect deviceRect(const Geometry& geometry, std::int64_t device) const;
  std::int64_t shownDevices(const Geometry& geometry) const;
  sharding::Sizes coordinatesOf(std::int64_t device) const;
  QString describe(std::int64_t device) const;
  void choose(std::int64_t device);
  void paintLegend(QPainter& painter, int top) const;

  Words names_;
  sharding::Sizes dims_;
  sharding::Sizes hostsAlong_;
  std::int64_t hosts_ = 0;
  std::int64_t perHost_ = 0;
  std::int64_t chosen_ = 0;
};

}  // namespace tb::ui
