#include "ui/widgets/split_bars.h"

#include <QHelpEvent>
#include <QPainter>
#include <QToolTip>

#include "core/base/units.h"
#include "ui/base/strings.h"
#include "ui/theme/theme.h"
#include "ui/widgets/class_legend.h"

namespace tb::ui {
namespace {

constexpr int kTotalWidth = 68;
constexpr int kWidestTitle = 180;

}  // namespace

SplitBars::SplitBars() {
  setAccessibleName("Where the time goes");
  setFixedHeight(0);
}

double SplitBars::Stack::total() const {
  double sum = 0;
  for (const Segment& segment : segments) sum += std::max(0.0, segment.time);
  return sum;
}

void SplitBars::display(const std::vector<Bar>& bars) {
  std::vector<Stack> stacks;
  for (const auto& [title, split] : bars) {
    std::vector<Segment>& segments = stacks.emplace_back(Stack{title, {}}).segments;
    for (const WorkClass work : allClasses()) segments.push_back({qs(nameOf(work)), colorOf(work), split[work]});
    segments.push_back({qs(split.idleName()), {}, split.idle});
  }
  displayStacks(std::move(stacks));
}

void SplitBars::displayStacks(std::vector<Stack> stacks) {
  bars_ = std::move(stacks);
  std::erase_if(bars_, [](const Stack& bar) { return bar.total() <= 0; });
  setFixedHeight(bars_.empty() ? 0 : static_cast<int>(bars_.size() + 1) * pitch() - 6);
  update();
}

int SplitBars::pitch() const {
  return fontMetrics().height() + 6;
}

int SplitBars::titleWidth() const {
  int widest = 0;
  for (const Stack& bar : bars_)
    widest = std::max(widest, bar.title.isEmpty() ? 0 : fontMetrics().horizontalAdvance(bar.title) + 14);
  return std::min(widest, kWidestTitle);
}

std::vector<SplitBars::Part> SplitBars::partsOf(std::size_t bar) const {
  double longest = 0;
  for (const Stack& one : bars_) longest = std::max(longest, one.total());
  const double scale = (width() - titleWidth() - kTotalWidth) / longest;
  std::vector<Part> parts;
  double x = titleWidth();
  for (const Segment& segment : bars_[bar].segments) {
    if (segment.time <= 0) continue;
    const double right = x + segment.time * scale;
    parts.push_back({segment, QRectF(std::round(x), static_cast<int>(bar) * pitch(), std::round(right) - std::round(x),
                                     pitch() - 4)});
    x = right;
  }
  return parts;
}

void SplitBars::paintEvent(QPaintEvent* /*event*/) {
  if (bars_.empty()) return;
  QPainter painter(this);
  for (std::size_t index = 0; index < bars_.size(); ++index) {
    const std::vector<Part> parts = partsOf(index);
    const QRectF last = parts.back().rect;
    painter.setFont(font());
    painter.setPen(index + 1 < bars_.size() ? colors().muted : colors().text);
    painter.drawText(QRectF(0, last.top(), titleWidth(), last.height()), Qt::AlignVCenter | Qt::TextSingleLine,
                     fontMetrics().elidedText(bars_[index].title, Qt::ElideMiddle, titleWidth() - 10));
    painter.drawText(QRectF(last.right() + 8, last.top(), kTotalWidth, last.height()), Qt::AlignVCenter,
                     qs(formatDuration(bars_[index].total())));
    painter.setFont(scaledFont(0.85));
    for (const Part& part : parts) {
      const QRectF box = part.rect.adjusted(0, 0, part.rect.width() > 2 ? -1 : 0, 0);
      painter.setPen(colors().line);
      if (part.color.isValid()) painter.fillRect(box, part.color);
      if (!part.color.isValid() && box.width() >= 2) painter.drawRect(box.adjusted(0, 0, 0, -1));
      painter.setPen(part.color.isValid() ? QColor(kSliceLabel) : colors().muted);
      const QString time = qs(formatDuration(part.time));
      for (const QString& text : {QString(part.name + "  " + time), time}) {
        if (painter.fontMetrics().horizontalAdvance(text) + 10 > box.width()) continue;
        painter.drawText(box.adjusted(6, 0, 0, 0), Qt::AlignVCenter, text);
        break;
      }
    }
  }
  std::vector<Swatch> swatches;
  for (std::size_t index = 0; index < bars_.back().segments.size(); ++index) {
    const Segment& segment = bars_.back().segments[index];
    if (!segment.color.isValid() ||
        std::ranges::any_of(bars_, [&](const Stack& bar) { return bar.segments[index].time > 0; }))
      swatches.emplace_back(segment.name, segment.color);
  }
  paintLegend(painter, QRect(titleWidth(), static_cast<int>(bars_.size()) * pitch(), width(), pitch() - 6), swatches);
}

bool SplitBars::event(QEvent* event) {
  if (event->type() != QEvent::ToolTip) return QWidget::event(event);
  const auto& help = *static_cast<QHelpEvent*>(event);
  QString text;
  for (std::size_t index = 0; index < bars_.size(); ++index) {
    for (const Part& part : partsOf(index)) {
      if (part.rect.contains(help.pos()))
        text = QString("%1: %2, %3%")
                   .arg(part.name, qs(formatDuration(part.time)))
                   .arg(100 * part.time / bars_[index].total(), 0, 'f', 1);
    }
  }
  QToolTip::showText(help.globalPos(), text, this);
  return true;
}

}  // namespace tb::ui
