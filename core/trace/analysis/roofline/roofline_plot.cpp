#include "core/trace/analysis/roofline/roofline_plot.h"

#include <cmath>

#include "core/base/text.h"

namespace tb {

RooflinePlot plotOfRoofline(const Table& roofline) {
  constexpr std::size_t kMostPoints = 500;
  RooflinePlot plot;
  double longest = 1;
  double all = 0;
  for (std::size_t row = 0; row < roofline.rows.size(); ++row) {
    const auto number = [&](std::string_view key) { return cellOf(roofline, row, key).number.value_or(0); };
    const auto text = [&](std::string_view key) { return cellOf(roofline, row, key).text; };
    const double time = number("gpu_us") + number("cpu_us");
    all += time;
    if (number("flops_per_byte") <= 0 || number("tflops_per_s") <= 0 || plot.points.size() == kMostPoints) {
      plot.unplottedShare += time;
      continue;
    }
    const WorkClass work = roofline.rows[row].work.value_or(WorkClass::Other);
    longest = std::max(longest, time);
    plot.points.push_back({row, number("flops_per_byte"), number("tflops_per_s"), time, work,
                           text("operator") + " " + elided(text("shapes"), 200) + "\n" + formatDuration(time)});
    const RooflinePlot::Roof roof{isProduct(work) ? text("dtype") : "float32", number("peak_tflops_per_s"),
                                  number("peak_gb_per_s")};
    if (roof.teraflops > 0 && roof.gigabytes > 0 &&
        std::ranges::count(plot.roofs, roof.teraflops, &RooflinePlot::Roof::teraflops) == 0)
      plot.roofs.push_back(roof);
  }
  for (RooflinePlot::Point& point : plot.points)
    point.diameter = std::max(7.0, 24 * std::sqrt(point.diameter / longest));
  std::ranges::stable_sort(plot.points, std::greater(), &RooflinePlot::Point::diameter);
  plot.unplottedShare /= std::max(1.0, all);
  return plot;
}

}  // namespace tb
