#pragma once

#include <QWidget>
#include <functional>

#include "core/sharding/wording.h"

namespace tb::ui {

/// Bytes as one stacked bar with a legend, against a capacity if there is one. Estimates are hatched.
class ByteBar : public QWidget {
 public:
  /// Returns a part's colour by its index, in the current theme.
  using Palette = std::function<QColor(std::size_t)>;

  ByteBar(const QString& title, Palette palette);

  /// Shows the parts, with `summary` beside the title. A capacity of 0 means no limit.
  void display(std::vector<sharding::Part> parts, double capacity, const QString& summary);

 protected:
  void paintEvent(QPaintEvent* event) override;
  void resizeEvent(QResizeEvent* event) override;

 private:
  int legendColumns() const;
  void fitHeight();
  void fill(QPainter& painter, const QRectF& box, std::size_t part) const;
  void paintBar(QPainter& painter, const QRectF& track) const;

  QString title_;
  Palette palette_;
  std::vector<sharding::Part> parts_;
  double capacity_ = 0;
  QString summary_;
};

}  // namespace tb::ui
