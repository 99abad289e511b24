#include "ui/timeline/row_boxes.h"

#include "core/trace/store/level_of_detail.h"
#include "ui/theme/theme.h"

namespace tb::ui {
namespace {

constexpr double kNarrowestLabel = 22;  // pixels
constexpr double kLowestBox = 3;        // so that a lone short slice can be seen

QRgb mixed(const QColor& color, const QColor& background, double share) {
  const auto mix = [share](int front, int back) {
    return static_cast<int>(std::lround(front * share + back * (1 - share)));
  };
  return qRgb(mix(color.red(), background.red()), mix(color.green(), background.green()),
              mix(color.blue(), background.blue()));
}

class BoxMaker {
 public:
  BoxMaker(const Scene& scene, const PlacedRow& placed, const BoxColors& colors, double ratio)
      : scene_(scene),
        section_(scene.sections[placed.section]),
        row_(placed.row),
        window_(scene.window),
        colors_(colors),
        ratio_(ratio),
        left_(static_cast<int>(std::lround(window_.left * ratio))),
        right_(static_cast<int>(std::lround((window_.left + window_.width) * ratio))),
        height_(static_cast<int>(std::lround((row_.height - 1) * ratio))),
        view_(section_.shown.own({window_.timeAt(window_.left), window_.timeAt(window_.left + window_.width)})) {}

  std::vector<Box> ofLane() && {
    const Trace& trace = section_.trace();
    const SliceKind kind = section_.items()[row_.item].track->kind;
    const bool onlyContains = kind == SliceKind::Annotation || kind == SliceKind::GpuAnnotation ||
                              kind == SliceKind::Module || kind == SliceKind::Python;
    const bool hasClasses = kind == SliceKind::Kernel || kind == SliceKind::Operator;
    const double scale = window_.width * ratio_ / window_.length;
    const double origin = window_.begin + static_cast<double>(section_.shown.origin);
    const auto xOf = [&](Nanoseconds time) {
      return left_ + static_cast<int>(std::clamp((static_cast<double>(time) - origin) * scale, 0.0,
                                                 static_cast<double>(right_ - left_)));
    };
    const int lowest = kind == SliceKind::Instant ? height_ : static_cast<int>(kLowestBox * ratio_);
    const auto marks =
        marksOf(trace, section_.laneOf(row_), view_, static_cast<Nanoseconds>(std::ceil(1 / scale)), hasClasses);
    boxes_.reserve(marks.size());
    for (const Mark& mark : marks) {
      const auto [slice, matches] = shownSlice(mark);
      const auto work = static_cast<std::size_t>(hasClasses ? trace.labelOf(slice).work : WorkClass::Cpu);
      const bool found = matches && section_.matches;
      Box box{xOf(mark.range.begin), xOf(mark.range.end),
              found ? height_ : std::max(lowest, static_cast<int>(static_cast<float>(height_) * mark.busyShare))};
      box.color = !matches                                                    ? colors_.dimmed[work]
                  : found && work == static_cast<std::size_t>(WorkClass::Cpu) ? colors_.match
                  : onlyContains                                              ? colors_.range
                                                                              : colors_.byClass[work];
      const bool standsAlone = mark.slices.size() == 1 && mark.busyShare == 1;
      if (standsAlone && box.right - box.left > 2 * ratio_ && box.right < right_)
        --box.right;  // parts it from the next
      if (standsAlone && matches && box.right - box.left >= kNarrowestLabel * ratio_) box.label = trace.label[slice];
      box.right = std::min(right_, std::max(box.right, box.left + 1));
      add(box);
    }
    return std::move(boxes_);
  }

  std::vector<Box> ofCounter() && {
    const Counter& counter = *section_.items()[row_.item].counter;
    const double floor = std::min(0.0, counter.least);
    const double top = topOf(counter);
    int x = left_;
    for (const double peak : peaksOf(counter, view_, static_cast<std::size_t>(right_ - left_))) {
      const bool recorded =
          !std::isnan(peak) && window_.timeAt(x / ratio_) + section_.shown.origin <= section_.trace().range.end;
      const double share = top > floor ? (peak / 2 - floor / 2) / (top / 2 - floor / 2) : 0;
      if (recorded) add({x, x + 1, std::max(1, static_cast<int>(std::lround(share * height_))), colors_.counter});
      ++x;
    }
    return std::move(boxes_);
  }

 private:
  /// Memory lanes of one name and kind of device share a scale, so that their heights can be compared.
  double topOf(const Counter& counter) const {
    double top = counter.peak;
    const bool onGpu = section_.trace().processes[counter.process].isGpu;
    for (const Section& section : scene_.sections) {
      for (const Counter& other : section.trace().counters) {
        if (other.inBytes && other.name == counter.name && section.trace().processes[other.process].isGpu == onGpu)
          top = std::max(top, other.peak);
      }
    }
    return top;
  }

  /// The slice to draw for a mark, and whether it matches. A search match wins, so that zooming out hides none.
  std::pair<SliceIndex, bool> shownSlice(const Mark& mark) const {
    if (!section_.matches) return {mark.slice, true};
    const auto match = std::ranges::lower_bound(*section_.matches, mark.slices.first);
    return match != section_.matches->end() && *match < mark.slices.last ? std::pair(*match, true)
                                                                         : std::pair(mark.slice, false);
  }

  void add(const Box& box) {
    Box* last = boxes_.empty() ? nullptr : &boxes_.back();
    if (last != nullptr && last->right >= box.left && last->height == box.height && last->color == box.color &&
        last->label == Box::kUnlabelled && box.label == Box::kUnlabelled) {
      last->right = std::max(last->right, box.right);
    } else if (box.right > box.left) {
      boxes_.push_back(box);
    }
  }

  const Scene& scene_;
  const Section& section_;
  SectionRow row_;
  const TimeWindow& window_;
  const BoxColors& colors_;
  double ratio_;
  int left_;
  int right_;
  int height_;
  TimeRange view_;  // in the trace's own time
  std::vector<Box> boxes_;
};

}  // namespace

BoxColors::BoxColors() {
  const QColor& surface = colors().surface;
  const bool isDark = surface.lightness() < 128;
  for (std::size_t index = 0; index < kWorkClasses; ++index) {
    const QColor color = colorOf(static_cast<WorkClass>(index));
    byClass[index] = color.rgb();
    dimmed[index] = mixed(color, surface, isDark ? 0.12 : 0.22);
  }
  range = mixed(colorOf(WorkClass::Cpu), surface, isDark ? 0.72 : 0.5);
  match = mixed(QColor(0x82A9FF), Qt::white, 0.85);
  counter = mixed(colors().accent, surface, 0.35);
}

std::vector<Box> boxesOf(const Scene& scene, const PlacedRow& placed, const BoxColors& colors, double pixelRatio) {
  if (placed.row.kind == SectionRow::Kind::Group) return {};
  BoxMaker maker(scene, placed, colors, pixelRatio);
  return placed.row.kind == SectionRow::Kind::Lane ? std::move(maker).ofLane() : std::move(maker).ofCounter();
}

}  // namespace tb::ui
