#include "ui/charts/flame_graph.h"

#include <QMouseEvent>
#include <QPainter>

#include "core/base/text.h"
#include "ui/widgets/parts.h"

namespace tb::ui {

FlameGraph::FlameGraph() {
  setAccessibleName("Flame graph");
  setFont(scaledFont(0.85));
  setMouseTracking(true);
}

void FlameGraph::display(const Table& stacks) {
  frames_.clear();
  std::vector<double> next{0};  // where the next frame of each depth begins
  int deepest = 0;
  for (std::size_t index = 0; index < stacks.rows.size(); ++index) {
    const TableRow& row = stacks.rows[index];
    next.resize(static_cast<std::size_t>(row.depth) + 1);
    const double begin = next.back();
    frames_.push_back({qs(printable(elided(cellOf(stacks, index, "name").text, 200))), begin,
                       cellOf(stacks, index, "total_us").number.value_or(0), row.depth,
                       row.work.value_or(WorkClass::Cpu)});
    next.back() += frames_.back().time;
    next.push_back(begin);
    deepest = std::max(deepest, row.depth);
  }
  total_ = next.front();
  const auto holdsAll = [&](const Frame& frame) { return frame.time >= total_; };
  trunk_ = std::max(0, static_cast<int>(std::ranges::find_if_not(frames_, holdsAll) - frames_.begin()) - 2);
  setMinimumHeight((deepest - trunk_ + 2) * pitch());
  focusOn(-1);
}

void FlameGraph::focusOn(int row) {
  focus_ = row;
  update();
}

QRectF FlameGraph::rectOf(int row) const {
  if (row >= 0 && row < trunk_) return {};
  const Frame all{{}, 0, total_, trunk_ - 1, WorkClass::Cpu};
  const Frame& frame = row < 0 ? all : frames_[static_cast<std::size_t>(row)];
  const Frame& view = focus_ < 0 ? all : frames_[static_cast<std::size_t>(focus_)];
  const auto xOf = [&](double time) {
    return std::clamp((time - view.begin) / std::max(1.0, view.time), 0.0, 1.0) * width();
  };
  return {QPointF(xOf(frame.begin), (frame.depth - trunk_ + 1) * pitch()),
          QPointF(xOf(frame.begin + frame.time), (frame.depth - trunk_ + 2) * pitch() - 1)};
}

void FlameGraph::paintEvent(QPaintEvent* /*event*/) {
  QPainter painter(this);
  for (int row = -1; row < std::ssize(frames_); ++row) {
    QRectF box = rectOf(row);
    if (box.width() < 0.5) continue;
    if (box.width() > 2) box.adjust(0, 0, -1, 0);
    const Frame* frame = row < 0 ? nullptr : &frames_[static_cast<std::size_t>(row)];
    painter.fillRect(box, colorOf(frame != nullptr ? frame->work : WorkClass::Cpu));
    painter.setPen(row == focus_ && frame != nullptr ? QPen(colors().accent, 2) : QPen(Qt::NoPen));
    painter.drawRect(box.adjusted(1, 1, -1, -1));
    if (box.width() < 24) continue;
    const QString text =
        (frame != nullptr ? frame->name : "all") + "  " + qs(formatDuration(frame != nullptr ? frame->time : total_));
    painter.setPen(QColor(kSliceLabel));
    painter.drawText(box.adjusted(4, 0, 0, 0), Qt::AlignVCenter | Qt::TextSingleLine,
                     fontMetrics().elidedText(text, Qt::ElideRight, static_cast<int>(box.width()) - 6));
  }
}

int FlameGraph::rowAt(QPoint position) const {
  int row = static_cast<int>(frames_.size()) - 1;
  while (row >= 0 && (rectOf(row).width() <= 0 || !rectOf(row).contains(position))) --row;
  return row;
}

void FlameGraph::mousePressEvent(QMouseEvent* event) {
  focusOn(rowAt(event->pos()));
  if (focus_ >= 0) emit chosen(focus_);
}

void FlameGraph::mouseDoubleClickEvent(QMouseEvent* /*event*/) {
  if (focus_ >= 0) emit activated(focus_);  // the first click has moved the frames
}

void FlameGraph::mouseMoveEvent(QMouseEvent* event) {
  const int row = rowAt(event->pos());
  const Frame* frame = row < 0 ? nullptr : &frames_[static_cast<std::size_t>(row)];
  setToolTip(
      frame == nullptr
          ? QString()
          : plainTip(
                frame->name +
                QString("\n%1, %2%").arg(qs(formatDuration(frame->time))).arg(100 * frame->time / total_, 0, 'f', 1)));
}

}  // namespace tb::ui
