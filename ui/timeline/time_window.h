#pragma once

#include <algorithm>
#include <cmath>

#include "core/trace/store/trace.h"

namespace tb::ui {

/// The stretch of time that is on the screen, and the pixels that it is drawn on.
struct TimeWindow {
  static constexpr double kShortest = 20;  // nanoseconds

  double begin = 0;
  double length = kShortest;
  double left = 0;
  double width = 1;

  double xOf(Nanoseconds time) const { return left + (static_cast<double>(time) - begin) / length * width; }
  Nanoseconds timeAt(double x) const { return std::llround(begin + (x - left) / width * length); }
  Nanoseconds pixel() const { return std::max<Nanoseconds>(1, std::llround(length / width)); }

  /// Fits the window to `range`, with a small margin on either side.
  void fit(TimeRange range) {
    length = std::max(kShortest, static_cast<double>(range.length()) * 1.04);
    begin = static_cast<double>(range.begin) - (length - static_cast<double>(range.length())) / 2;
  }

  /// Zooms around `x`, keeping the time under it in place. A factor above 1 zooms in.
  void zoom(double factor, double x, TimeRange bounds) {
    const double share = std::clamp((x - left) / width, 0.0, 1.0);
    const double next =
        std::clamp(length / factor, kShortest, std::max(kShortest, static_cast<double>(bounds.length()) * 1.04));
    begin += (length - next) * share;
    length = next;
    pan(0, bounds);
  }

  /// Pans by `pixels`, keeping part of `bounds` in view.
  void pan(double pixels, TimeRange bounds) {
    begin = std::clamp(begin + pixels / width * length, static_cast<double>(bounds.begin) - length / 2,
                       static_cast<double>(bounds.end) - length / 2);
  }
};

}  // namespace tb::ui
