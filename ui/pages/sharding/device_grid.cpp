#include "ui/pages/sharding/device_grid.h"

#include <QKeyEvent>
#include <QPainter>
#include <bit>
#include <cmath>

#include "core/base/units.h"
#include "ui/base/strings.h"
#include "ui/theme/theme.h"

namespace tb::ui {
namespace {

constexpr int kLargestPitch = 56;
constexpr int kSmallestPitch = 3;
constexpr int kLinesOfText = 2;

/// The columns of a grid about twice as wide as high: a divisor of `devices` if one is near.
std::int64_t columnsFor(std::int64_t devices) {
  const auto wanted = static_cast<std::int64_t>(std::ceil(std::sqrt(2.0 * static_cast<double>(devices))));
  for (std::int64_t columns = wanted; columns <= 2 * wanted; ++columns) {
    if (devices % columns == 0) return columns;
  }
  return std::min(wanted, devices);
}

}  // namespace

QColor axisColor(std::string_view name) {
  constexpr std::pair<std::string_view, QRgb> kColors[] = {
      {"dp", 0xBBCC33}, {"fsdp", 0x77AADD}, {"ep", 0xFFAABB}, {"tp", 0xEE8866}, {"sp", 0x44BB99}};
  for (const auto& [axis, color] : kColors) {
    if (axis == name) return color;
  }
  return QRgb{0xEEDD88};
}

DeviceGrid::DeviceGrid() {
  setAccessibleName("Device grid");
  setFocusPolicy(Qt::TabFocus);
  setMouseTracking(true);
  setMinimumSize(200, fontMetrics().height() * 7 + 68);
}

void DeviceGrid::display(const Words& names, const sharding::Sizes& dims, const sharding::Sizes& hostsAlong) {
  const std::int64_t before = hosts_ * perHost_;
  std::tie(names_, dims_, hostsAlong_) = std::tie(names, dims, hostsAlong);
  hosts_ = dims.empty() ? 0 : static_cast<std::int64_t>(sharding::productOf(hostsAlong));
  perHost_ = dims.empty() ? 0 : static_cast<std::int64_t>(sharding::productOf(dims)) / hosts_;
  choose(hosts_ * perHost_ == before ? chosen_ : 0);
}

DeviceGrid::Geometry DeviceGrid::arrange() const {
  const int room = height() - kLinesOfText * fontMetrics().height() - 6;
  Geometry geometry;
  for (geometry.pitch = kLargestPitch; hosts_ > 0; --geometry.pitch) {
    geometry.gap = std::max(1, geometry.pitch / 10);
    geometry.padding = std::clamp(geometry.pitch / 5, 1, 6);
    geometry.columns = std::min<std::int64_t>(columnsFor(perHost_), std::max(1, (width() - 16) / kSmallestPitch));
    const std::int64_t rows = (perHost_ + geometry.columns - 1) / geometry.columns;
    const int around = 3 * geometry.padding + 1 - geometry.gap;
    geometry.host = QSize(geometry.columns * geometry.pitch + around, rows * geometry.pitch + around);
    const std::int64_t across = width() / geometry.host.width();
    const std::int64_t down = room / geometry.host.height();
    // A power of two across keeps the hosts along an axis in line.
    geometry.hostColumns =
        static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(std::max<std::int64_t>(1, across))));
    if (hosts_ <= across || hosts_ % geometry.hostColumns != 0)
      geometry.hostColumns = std::max<std::int64_t>(1, across);
    geometry.shownHosts = std::min(hosts_, geometry.hostColumns * std::max<std::int64_t>(1, down));
    if ((across > 0 && down > 0 && geometry.shownHosts == hosts_) || geometry.pitch == kSmallestPitch) break;
  }
  return geometry;
}

QRect DeviceGrid::hostRect(const Geometry& geometry, std::int64_t host) const {
  const int space = geometry.padding + 1;
  return QRect(host % geometry.hostColumns * geometry.host.width(),
               host / geometry.hostColumns * geometry.host.height(), geometry.host.width() - space,
               geometry.host.height() - space);
}

QRect DeviceGrid::deviceRect(const Geometry& geometry, std::int64_t device) const {
  const std::int64_t local = device % perHost_;
  const QPoint corner(geometry.padding + local % geometry.columns * geometry.pitch,
                      geometry.padding + local / geometry.columns * geometry.pitch);
  const int side = geometry.pitch - geometry.gap;
  return {hostRect(geometry, device / perHost_).topLeft() + corner, QSize(side, side)};
}

std::int64_t DeviceGrid::shownDevices(const Geometry& geometry) const {
  if (hosts_ == 0) return 0;
  const std::int64_t rows = (height() - kLinesOfText * fontMetrics().height() - 6) / geometry.pitch;
  return geometry.columns * rows < perHost_ ? geometry.columns * rows : geometry.shownHosts * perHost_;
}

sharding::Sizes DeviceGrid::coordinatesOf(std::int64_t device) const {
  sharding::Sizes coordinates(dims_.size());
  std::int64_t host = device / perHost_;
  std::int64_t local = device % perHost_;
  for (std::size_t axis = dims_.size(); axis-- > 0;) {
    const std::int64_t within = dims_[axis] / hostsAlong_[axis];
    coordinates[axis] = host % hostsAlong_[axis] * within + local % within;
    host /= hostsAlong_[axis];
    local /= within;
  }
  return coordinates;
}

QString DeviceGrid::describe(std::int64_t device) const {
  if (hosts_ == 0) return {};
  Words parts{"Device " + std::to_string(device), "host " + std::to_string(device / perHost_)};
  const sharding::Sizes coordinates = coordinatesOf(device);
  for (std::size_t axis = 0; axis < dims_.size(); ++axis) {
    if (dims_[axis] > 1) parts.push_back(names_[axis] + "[" + std::to_string(coordinates[axis]) + "]");
  }
  return qs(join(parts, " · "));
}

void DeviceGrid::choose(std::int64_t device) {
  chosen_ = device;
  setAccessibleDescription(describe(device));
  update();
}

void DeviceGrid::paintEvent(QPaintEvent* /*event*/) {
  if (hosts_ == 0) return;
  QPainter painter(this);
  painter.setRenderHint(QPainter::Antialiasing);
  const Geometry geometry = arrange();
  const std::int64_t shown = shownDevices(geometry);
  const double radius = geometry.pitch / 8.0;
  for (std::int64_t host = 0; host < shown / perHost_; ++host) {
    painter.setPen(geometry.padding > 1 ? QPen(colors().line) : QPen(Qt::NoPen));
    painter.setBrush(colors().window);
    painter.drawRoundedRect(QRectF(hostRect(geometry, host)).adjusted(0.5, 0.5, -0.5, -0.5), radius + 1, radius + 1);
  }
  const sharding::Sizes own = coordinatesOf(chosen_);
  painter.setFont(scaledFont(0.85));
  int bottom = 0;
  for (std::int64_t device = 0; device < shown; ++device) {
    const sharding::Sizes other = coordinatesOf(device);
    const auto first = std::ranges::mismatch(other, own);
    const bool peer = device != chosen_ && std::equal(first.in1 + 1, other.end(), first.in2 + 1);
    const QRect box = deviceRect(geometry, device);
    bottom = box.bottom();
    painter.setPen(Qt::NoPen);
    painter.setBrush(device == chosen_ ? (hasFocus() ? colors().accent : colors().text)
                     : peer            ? axisColor(names_[static_cast<std::size_t>(first.in1 - other.begin())])
                                       : colors().line);
    painter.drawRoundedRect(box, radius, radius);
    if (box.width() < painter.fontMetrics().horizontalAdvance(QString::number(shown - 1)) + 10) continue;
    painter.setPen(device == chosen_ ? colors().surface : peer ? QColor(kSliceLabel) : colors().muted);
    painter.drawText(box, Qt::AlignCenter, QString::number(device));
  }
  const int top = bottom + geometry.padding + 7;
  painter.setFont(scaledFont(0.9));
  paintLegend(painter, top);
  const std::string cut = shown < hosts_ * perHost_ ? " · the first " + formatExactCount(shown) + " are drawn" : "";
  painter.setPen(colors().muted);
  painter.drawText(QRect(0, top + fontMetrics().height(), width(), fontMetrics().height()), Qt::AlignVCenter,
                   painter.fontMetrics().elidedText(describe(chosen_) + qs(cut), Qt::ElideRight, width()));
}

void DeviceGrid::paintLegend(QPainter& painter, int top) const {
  const int line = fontMetrics().height();
  int x = 0;
  for (std::size_t axis = 0; axis < dims_.size(); ++axis) {
    if (dims_[axis] == 1) continue;
    painter.setPen(Qt::NoPen);
    painter.setBrush(axisColor(names_[axis]));
    painter.drawRoundedRect(QRect(x, top + (line - 10) / 2, 10, 10), 2, 2);
    QString text = qs(elided(names_[axis], 12) + " " + formatExactCount(dims_[axis]));
    if (hostsAlong_[axis] > 1) text += qs(", " + formatExactCount(hostsAlong_[axis]) + " hosts");
    painter.setPen(colors().text);
    painter.drawText(QRect(x + 15, top, width(), line), Qt::AlignVCenter | Qt::TextSingleLine, text);
    x += 15 + painter.fontMetrics().horizontalAdvance(text) + 14;
  }
}

void DeviceGrid::mouseMoveEvent(QMouseEvent* event) {
  const Geometry geometry = arrange();
  const std::int64_t shown = shownDevices(geometry);
  for (std::int64_t device = 0; device < shown; ++device) {
    if (deviceRect(geometry, device).contains(event->pos()) && device != chosen_) return choose(device);
  }
}

void DeviceGrid::mousePressEvent(QMouseEvent* event) {
  mouseMoveEvent(event);
}

void DeviceGrid::keyPressEvent(QKeyEvent* event) {
  const int key = event->key();
  const std::int64_t step = key == Qt::Key_Right  ? 1
                            : key == Qt::Key_Left ? -1
                            : key == Qt::Key_Down ? perHost_
                            : key == Qt::Key_Up   ? -perHost_
                                                  : 0;
  if (step == 0) return QWidget::keyPressEvent(event);
  if (chosen_ + step >= 0 && chosen_ + step < shownDevices(arrange())) choose(chosen_ + step);
}

}  // namespace tb::ui
