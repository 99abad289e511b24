#include "core/report/svg_charts.h"

#include <cmath>

#include <fmt/core.h>

#include "core/measure/verdict/goal.h"
#include "core/report/outline.h"
#include "core/trace/analysis/roofline/roofline_plot.h"

namespace tb {
namespace {

constexpr double kWidth = 920;

/// A linear axis: maps values from zero to a round maximum onto a range of pixels.
struct LinearAxis {
  LinearAxis(double largest, Scale unit, double fromPixel, double toPixel) : scale(unit), from(fromPixel), to(toPixel) {
    const double rough = std::max(largest / scale.divisor / 5, 1e-9);
    const double power = std::pow(10, std::floor(std::log10(rough)));
    step = scale.divisor * power * (rough <= power ? 1 : rough <= 2 * power ? 2 : rough <= 5 * power ? 5 : 10);
    ticks = static_cast<int>(std::clamp(std::floor(largest / step) + 1, 1.0, 10.0));
  }

  double operator()(double value) const { return from + (to - from) * value / (step * ticks); }
  std::string label(int tick) const {
    return tick == 0 ? "0" : fmt::format("{:g}{}", tick * step / scale.divisor, scale.unit);
  }

  Scale scale;
  double from, to, step;
  int ticks;
};

/// A logarithmic axis that runs from one power of ten to another.
struct LogAxis {
  LogAxis(const std::vector<double>& values, double fromPixel, double toPixel)
      : first(static_cast<int>(std::floor(std::log10(std::ranges::min(values))))),
        last(static_cast<int>(std::floor(std::log10(std::ranges::max(values)))) + 1),
        from(fromPixel),
        to(toPixel) {}

  double operator()(double value) const { return from + (to - from) * (std::log10(value) - first) / (last - first); }

  int first, last;
  double from, to;
};

std::string text(double x, double y, std::string_view anchor, std::string_view look, std::string_view words) {
  return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}" class="{}">{}</text>)", x, y, anchor, look,
                     escapedHtml(words));
}

std::string dot(double x, double y, double radius, std::string_view look, std::string_view tip = {}) {
  return fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="{}" class="{}">{}</circle>)", x, y, radius, look,
                     tip.empty() ? "" : "<title>" + escapedHtml(tip) + "</title>");
}

std::string timeGrid(const LinearAxis& time, double bottom) {
  std::string out;
  for (int tick = 0; tick <= time.ticks; ++tick) {
    out += fmt::format(R"(<path d="M{:.1f} 0V{}" class="grid"/>)", time(tick * time.step), bottom);
    out += text(time(tick * time.step), bottom + 16, "middle", "muted", time.label(tick));
  }
  return out;
}

std::string framed(double height, std::string_view title, const std::string& content) {
  return fmt::format(R"(<h2>{0}</h2><svg viewBox="0 0 {1} {2}" role="img" aria-label="{0}">{3}</svg>)", title, kWidth,
                     height, content);
}

const char* lookOf(const RunResult& result, const CandidateResult& candidate) {
  return result.winner == candidate.name ? "accent" : candidate.name == result.baseline ? "muted" : "plain";
}

}  // namespace

std::string escapedHtml(std::string_view text) {
  std::string out;
  for (const char c : text)
    out += contains("<>&\"'", {&c, 1}) ? fmt::format("&#{};", static_cast<int>(c)) : std::string(1, c);
  return out;
}

std::string sampleChart(const RunResult& result) {
  constexpr double kRow = 28;
  std::vector<const CandidateResult*> rows = bestFirst(result);
  std::erase_if(rows, [](const auto* one) { return !one->medianMs || one->wasOnlyScreened(); });
  if (rows.empty()) return {};
  double longest = 0;
  for (const CandidateResult* one : rows) longest = std::max(longest, *one->medianMs * 1.15e6);
  const LinearAxis time(longest, durationScale(longest), 200, kWidth - 30);
  const double bottom = kRow * static_cast<double>(rows.size());
  std::string out = timeGrid(time, bottom);
  double y = kRow / 2;
  for (const CandidateResult* one : rows) {
    const std::string look = lookOf(result, *one);
    out += text(188, y + 4, "end", look, elided(one->name, 26));
    const std::vector<double> samplesMs = one->comparableSamplesMs();
    for (std::size_t round = 0; round < samplesMs.size(); ++round) {
      const double scatter = (std::fmod(static_cast<double>(round) * 0.618, 1.0) - 0.5) * kRow / 2;
      out += dot(std::min(time(samplesMs[round] * 1e6), kWidth - 3), y + scatter, 2.5, look + " faint");
    }
    out += dot(time(*one->medianMs * 1e6), y, 5, look, formatMilliseconds(*one->medianMs));
    y += kRow;
  }
  return framed(bottom + 24, "Step time in each round", out);
}

std::string sweepChart(const RunResult& result) {
  constexpr double kBottom = 260;
  if (!result.search || result.search->sweep.size() < 2 || !result.conditions.generating()) return {};
  double longest = 0;
  double most = 0;
  for (const BatchPoint& point : result.search->sweep) {
    longest = std::max(longest, point.tokenMs.value_or(0) * 1e6);
    most = std::max(most, point.tokensPerSecond.value_or(0));
  }
  const LinearAxis time(longest, durationScale(longest), 80, kWidth - 30);
  const LinearAxis rate(most, {1, "", 0}, kBottom, 8);
  std::string out = timeGrid(time, kBottom);
  for (int tick = 0; tick <= rate.ticks; ++tick)
    out += text(70, rate(tick * rate.step) + 4, "end", "muted", rate.label(tick));
  std::string line;
  for (const BatchPoint& point : result.search->sweep) {
    const double x = time(point.tokenMs.value_or(0) * 1e6);
    const double y = rate(point.tokensPerSecond.value_or(0));
    const char* look = point.batchSize == result.search->bestBatchSize ? "accent" : "plain";
    line += fmt::format("{}{:.1f} {:.1f}", line.empty() ? 'M' : 'L', x, y);
    out += dot(x, y, 5, look) + text(x - 10, y + 4, "end", look, fmt::format("batch {}", point.batchSize));
  }
  return framed(kBottom + 24, "New tokens a second against the time for a token",
                fmt::format(R"(<path d="{}" class="front"/>)", line) + out);
}

std::string frontChart(const RunResult& result) {
  constexpr double kBottom = 260;
  std::vector<const CandidateResult*> points = bestFirst(result);
  std::erase_if(points, [&](const auto* one) {
    return !comparableStepMs(result, *one) || !one->peakMemoryBytes || one->fellBack();
  });
  if (points.size() < 2) return {};
  double longest = 0;
  double largest = 0;
  for (const CandidateResult* one : points) {
    longest = std::max(longest, *comparableStepMs(result, *one) * 1e6);
    largest = std::max(largest, static_cast<double>(*one->peakMemoryBytes));
  }
  const LinearAxis time(longest, durationScale(longest), 80, kWidth - 30);
  const LinearAxis memory(largest, byteScale(largest), kBottom, 8);
  const auto x = [&](const CandidateResult* one) { return time(*comparableStepMs(result, *one) * 1e6); };
  const auto y = [&](const CandidateResult* one) { return memory(static_cast<double>(*one->peakMemoryBytes)); };
  std::string out = timeGrid(time, kBottom);
  for (int tick = 0; tick <= memory.ticks; ++tick)
    out += text(70, memory(tick * memory.step) + 4, "end", "muted", memory.label(tick));
  const auto front = paretoFront(result);
  std::string line;
  double lastLabelY = -kBottom;
  for (const CandidateResult* one : front) {
    line +=
        line.empty() ? fmt::format("M{:.1f} {:.1f}", x(one), y(one)) : fmt::format("H{:.1f}V{:.1f}", x(one), y(one));
    lastLabelY = std::max(y(one) + 18, lastLabelY + 14);
    out += text(x(one) - 4, lastLabelY, x(one) < 240 ? "start" : "end", lookOf(result, *one), elided(one->name, 26));
  }
  out += fmt::format(R"(<path d="{}" class="front"/>)", line);
  for (const CandidateResult* one : points) {
    const bool onFront = std::find(front.begin(), front.end(), one) != front.end();
    out += dot(x(one), y(one), 5, std::string(lookOf(result, *one)) + (onFront ? "" : " faint"), one->name);
  }
  return framed(kBottom + 24, "Time against memory, with the Pareto front", out);
}

std::string rooflineChart(const Table& roofline) {
  constexpr double kBottom = 280;
  const RooflinePlot plot = plotOfRoofline(roofline);
  if (plot.points.empty()) return {};
  std::vector<double> intensities;
  std::vector<double> rates;
  for (const RooflinePlot::Point& point : plot.points) {
    intensities.push_back(point.intensity);
    rates.push_back(point.teraflops);
  }
  for (const RooflinePlot::Roof& roof : plot.roofs) {
    intensities.insert(intensities.end(), {roof.ridge(), 1});
    rates.push_back(2 * roof.teraflops);
  }
  const LogAxis x(intensities, 110, kWidth - 60);
  const LogAxis y(rates, kBottom, 10);
  std::string out;
  for (int power = x.first; power <= x.last; ++power) {
    const double tick = std::pow(10.0, power);
    out += fmt::format(R"(<path d="M{:.1f} 10V{}" class="grid"/>)", x(tick), kBottom) +
           text(x(tick), kBottom + 18, "middle", "muted", fmt::format("{:g} FLOP/byte", tick));
  }
  for (int power = y.first; power <= y.last; ++power)
    out += text(102, y(std::pow(10.0, power)) + 4, "end", "muted", fmt::format("{:g} TFLOP/s", std::pow(10.0, power)));
  for (const RooflinePlot::Roof& roof : plot.roofs) {
    const double slope = roof.teraflops / roof.ridge();
    const double left = std::max(std::pow(10.0, x.first), std::pow(10.0, y.first) / slope);
    out += fmt::format(R"(<path d="M{:.1f} {:.1f}L{:.1f} {:.1f}H{}" class="front"/>)", x(left), y(left * slope),
                       x(roof.ridge()), y(roof.teraflops), x.to) +
           text(x.to, y(roof.teraflops) - 4, "end", "muted", roof.dtype);
  }
  for (const RooflinePlot::Point& point : plot.points)
    out += dot(x(point.intensity), y(point.teraflops), std::round(point.diameter / 2), "accent sheer", point.caption);
  return framed(kBottom + 26, "Roofline", out);
}

}  // namespace tb
