#pragma once

#include "core/tables/table.h"

namespace tb {

/// What a chart of a roofline table shows.
struct RooflinePlot {
  struct Point {
    std::size_t row;
    double intensity;  // FLOPs for each byte
    double teraflops;
    double diameter;  // in pixels; its area is its time
    WorkClass work;
    std::string caption;
  };
  struct Roof {
    std::string dtype;
    double teraflops;
    double gigabytes;

    /// The intensity at which the two limits meet.
    double ridge() const { return 1000 * teraflops / gigabytes; }
  };

  std::vector<Point> points;  // the largest first, so that it hides none
  std::vector<Roof> roofs;
  double unplottedShare = 0;  // of the time
};

RooflinePlot plotOfRoofline(const Table& roofline);

}  // namespace tb
