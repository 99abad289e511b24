#include "ui/timeline/step_strip.h"

#include <QMouseEvent>
#include <QPainter>
#include <QToolTip>

#include "core/base/units.h"
#include "ui/base/strings.h"
#include "ui/theme/theme.h"

namespace tb::ui {
namespace {

constexpr int kWidestBar = 14;
constexpr int kWidestStrip = 300;

}  // namespace

StepStrip::StepStrip(TraceState& state, std::size_t section)
    : state_(state), section_(section), trace_(state.shown()[section].trace) {
  setAccessibleName("Steps of " + qs(state.shown()[section].title));
  setFocusPolicy(Qt::TabFocus);
  setCursor(Qt::PointingHandCursor);
  setSizePolicy(QSizePolicy::Maximum, QSizePolicy::Fixed);
  setMinimumWidth(std::min(60, StepStrip::sizeHint().width()));
  connect(&state, &TraceState::stepChanged, this, qOverload<>(&QWidget::update));
}

void StepStrip::setBusyTimes(std::vector<Nanoseconds> busy) {
  busy_ = std::move(busy);
  update();
}

QSize StepStrip::sizeHint() const {
  return {static_cast<int>(std::min<std::size_t>(kWidestStrip, trace_->steps.size() * kWidestBar)), 26};
}

std::size_t StepStrip::barCount() const {
  return std::clamp<std::size_t>(static_cast<std::size_t>(width() / 3), 1, trace_->steps.size());
}

std::size_t StepStrip::stepOfBar(std::size_t bar) const {
  const std::vector<Step>& steps = trace_->steps;
  const auto edge = [&](std::size_t at) {
    return steps.begin() + static_cast<std::ptrdiff_t>(at * steps.size() / barCount());
  };
  const auto longest =
      std::ranges::max_element(edge(bar), edge(bar + 1), {}, [](const Step& step) { return step.onGpu.length(); });
  return static_cast<std::size_t>(longest - steps.begin());
}

std::size_t StepStrip::stepAt(int x) const {
  return stepOfBar(static_cast<std::size_t>(std::clamp(x, 0, width() - 1)) * barCount() /
                   static_cast<std::size_t>(width()));
}

void StepStrip::paintEvent(QPaintEvent* /*event*/) {
  const std::vector<Step>& steps = trace_->steps;
  Nanoseconds longest = 1;
  for (const Step& step : steps) longest = std::max(longest, step.onGpu.length());
  const std::size_t bars = barCount();
  const std::size_t current = state_.shown()[section_].step.value_or(0);
  QPainter painter(this);
  for (std::size_t bar = 0; bar < bars; ++bar) {
    const std::size_t step = stepOfBar(bar);
    const bool inFocus = bar * steps.size() / bars <= current && current < (bar + 1) * steps.size() / bars;
    const QColor color = inFocus ? colors().accent : colors().faint;
    const int left = static_cast<int>(bar * width() / bars);
    const int span = static_cast<int>((bar + 1) * width() / bars) - left;
    const auto fill = [&](Nanoseconds time, const QColor& shade) {
      const int tall =
          std::max(1, static_cast<int>((height() - 3) * static_cast<double>(time) / static_cast<double>(longest)));
      painter.fillRect(left, height() - 2 - tall, span - (span > 6 ? 2 : 1), tall, shade);
    };
    fill(steps[step].onGpu.length(), busy_.empty() ? color : translucent(color, 0.35));
    if (!busy_.empty()) fill(busy_[step], color);
  }
  if (hasFocus()) painter.fillRect(0, height() - 1, width(), 1, colors().accent);
}

void StepStrip::mousePressEvent(QMouseEvent* event) {
  state_.focusOnStep(section_, stepAt(event->pos().x()));
}

void StepStrip::mouseMoveEvent(QMouseEvent* event) {
  if (stepAt(event->pos().x()) != state_.shown()[section_].step) mousePressEvent(event);
}

void StepStrip::keyPressEvent(QKeyEvent* event) {
  const std::size_t current = state_.shown()[section_].step.value_or(0);
  if (event->key() == Qt::Key_Left) {
    state_.focusOnStep(section_, current - std::min<std::size_t>(1, current));
  } else if (event->key() == Qt::Key_Right) {
    state_.focusOnStep(section_, current + 1);
  } else {
    QWidget::keyPressEvent(event);
  }
}

bool StepStrip::event(QEvent* event) {
  if (event->type() != QEvent::ToolTip) return QWidget::event(event);
  const auto& help = *static_cast<QHelpEvent*>(event);
  const std::size_t index = stepAt(help.x());
  const Step& step = trace_->steps[index];
  std::string text = step.name + ": " + formatDuration(static_cast<double>(step.onGpu.length()));
  if (!busy_.empty()) text += ", GPU busy for " + formatDuration(static_cast<double>(busy_[index]));
  QToolTip::showText(help.globalPos(), plainTip(qs(text)), this);
  return true;
}

}  // namespace tb::ui
