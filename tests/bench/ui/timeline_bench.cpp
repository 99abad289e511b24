// Times the real window, and prints one JSON document of milliseconds.
// usage: timeline_bench open FILE     until the timeline is painted, and until its bottleneck is
//        timeline_bench paint [FILE]  frames at every zoom level; without a file, of 10 million slices that fill the
//        screen timeline_bench sort          the longest that a table of a million names keeps the window from its
//        events

#include <QApplication>
#include <QElapsedTimer>
#include <QLabel>
#include <QTemporaryDir>
#include <QTimer>
#include <ctime>
#include <iostream>
#include <random>

#include <fmt/core.h>

#include "core/document/json.h"
#include "ui/pages/kernels/table_view.h"
#include "ui/shell/main_window.h"
#include "ui/theme/theme.h"
#include "ui/timeline/timeline_view.h"

namespace tb::ui {
namespace {

/// Traces need no Python.
class NoMachine : public Machine {
 public:
  std::string python() const override { return {}; }
  Capabilities knownCapabilities() const override { return {}; }
  Capabilities probe(const std::stop_token& /*stop*/) const override { throw Cancelled(); }
  ModelInfo inspect(const ModelSource& /*model*/, const Conditions& /*conditions*/, bool /*trusted*/,
                    const std::stop_token& /*stop*/) const override {
    throw Cancelled();
  }
  RunResult run(const RunRequest& /*request*/, const RunObserver& /*observer*/,
                const std::stop_token& /*stop*/) const override {
    throw Cancelled();
  }
};

double millisecondsOf(const QElapsedTimer& clock) {
  return static_cast<double>(clock.nsecsElapsed()) / 1e6;
}

void waitUntil(const std::function<bool()>& done) {
  QTimer wake;
  wake.start(2);
  while (!done()) QCoreApplication::processEvents(QEventLoop::WaitForMoreEvents);
}

/// Kernels of random lengths and classes, with random gaps, so that neighbouring pixels seldom merge.
void writeKernels(const fs::path& path, int streams, int each, int names) {
  constexpr const char* kStems[] = {"sgemm", "flash_fwd", "triton_poi_fused", "elementwise", "ncclKernel"};
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the same input each time
  AtomicFile file(path);
  file.write("[");
  for (int stream = 0; stream < streams; ++stream) {
    std::string text;
    for (std::uint64_t time = 1, index = 0; index < static_cast<std::uint64_t>(each); ++index) {
      const std::uint64_t length = 1 + random() % 40;
      const std::uint64_t name = names == each ? index : random() % names;
      text += fmt::format(R"({{"ph":"X","cat":"kernel","name":"{}_{}","pid":0,"tid":{},"ts":{},"dur":{}}},)",
                          kStems[name % std::size(kStems)], name, stream, time, length);
      time += length + random() % 10;
    }
    file.write(text);
  }
  file.commit();
}

class Bench {
 public:
  Bench() {
    window_.resize(1920, 1080);
    window_.show();
    QCoreApplication::processEvents();
  }

  Value open(const fs::path& file) {
    QElapsedTimer clock;
    clock.start();
    load(file);
    const double painted = millisecondsOf(clock);
    const auto* sentence = window_.findChild<QLabel*>("Bottleneck");
    waitUntil([&] { return !sentence->text().trimmed().isEmpty(); });
    QCoreApplication::processEvents();
    return Value::map({{"painted", painted}, {"judged", millisecondsOf(clock)}});
  }

  /// The view alone takes all 1920 × 1080 pixels. No frame is painted twice, so none comes from a cache.
  Value paint(const fs::path& file) {
    open(file);
    TimelineView view(workspace_.traces);
    view.setFixedSize(1920, 1080);
    view.show();
    window_.hide();  // first, or its page would summarise the trace again while we paint
    emit workspace_.traces.changed();
    QElapsedTimer clock;
    clock.start();
    waitUntil([&] { return clock.elapsed() > 1500; });
    const TimeRange all = view.scene().bounds();
    double slowestLevel = 0;
    double mostCpu = 0;  // over all threads: unlike the wall's time, other programs hardly change it
    std::vector<double> frames;
    for (Nanoseconds length = all.length(); length >= 100; length /= 2) {
      constexpr int kPlaces = 9;
      const std::clock_t before = std::clock();
      for (int place = 0; place < kPlaces; ++place) {
        const Nanoseconds begin = all.begin + (all.length() - length) / kPlaces * place + place;
        view.fit({begin, begin + length});
        clock.start();
        view.repaint();
        frames.push_back(millisecondsOf(clock));
      }
      mostCpu = std::max(mostCpu, static_cast<double>(std::clock() - before) * 1000 / CLOCKS_PER_SEC / kPlaces);
      std::sort(frames.end() - kPlaces, frames.end());
      slowestLevel = std::max(slowestLevel, frames.end()[-1 - kPlaces / 2]);
    }
    std::ranges::sort(frames);
    return Value::map({{"slices", workspace_.traces.shown().front().trace->size()},
                       {"slowest_level", slowestLevel},
                       {"most_cpu", mostCpu},
                       {"median", frames[frames.size() / 2]},
                       {"slowest_frame", frames.back()}});
  }

  Value sort(const fs::path& file) {
    open(file);
    auto* view = static_cast<TableView*>(window_.findChild<QTableView*>("Totals"));
    window_.showPage(Page::Kernels);
    waitUntil([&] { return view->table().rowCount() > 0; });
    QCoreApplication::processEvents();
    QElapsedTimer clock;
    double longest = 0;
    for (int column = 0; column < view->table().columnCount(); ++column) {
      clock.start();
      view->sortByColumn(column, Qt::AscendingOrder);
      waitUntil([&] {
        longest = std::max(longest, millisecondsOf(clock));
        clock.start();
        return !view->table().isBusy();
      });
    }
    return Value::map({{"rows", view->table().rowCount()}, {"longest_stall", longest}});
  }

 private:
  void load(const fs::path& file) {
    workspace_.open(file.string());
    waitUntil([&] { return !workspace_.traces.isLoading(); });
    if (workspace_.traces.shown().empty()) qFatal("The trace could not be read.");
    window_.repaint();
  }

  NoMachine machine_;
  Workspace workspace_{machine_};
  MainWindow window_{workspace_};
};

}  // namespace
}  // namespace tb::ui

int main(int count, char** words) {
  using namespace tb::ui;
  const QTemporaryDir scratch;
  qputenv("XDG_CONFIG_HOME", scratch.path().toUtf8());
  const QApplication application(count, words);
  QApplication::setOrganizationName("tunebench");
  Theme::instance().setMode(Theme::Mode::Light);
  const std::string mode = count > 1 ? words[1] : "paint";
  const tb::fs::path file = count > 2 ? words[2] : scratch.filePath("kernels.json").toStdString();
  if (count <= 2 && mode == "sort") writeKernels(file, 1, 1'000'000, 1'000'000);
  if (count <= 2 && mode != "sort") writeKernels(file, 32, 312'500, 500);
  Bench bench;
  std::cout << tb::toJson(mode == "open" ? bench.open(file) : mode == "sort" ? bench.sort(file) : bench.paint(file));
}
