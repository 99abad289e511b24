#include <QAbstractItemModelTester>
#include <QClipboard>
#include <QXmlStreamReader>

#include <fmt/core.h>

#include "core/results/result_folder.h"
#include "tests/support/trace_text.h"
#include "tests/support/window_driver.h"
#include "ui/charts/flame_graph.h"
#include "ui/charts/roofline_chart.h"
#include "ui/pages/kernels/table_view.h"
#include "ui/timeline/overlay_painter.h"
#include "ui/timeline/scene_image.h"
#include "ui/timeline/timeline_view.h"

namespace tb::ui {
namespace {

std::string smallTrace() {
  return "[" + slice("cpu_op", "aten::mm", 0, 12) + launched("<b>sgemm</b>", 2, 20, 30) +
         launched("flash_fwd", 60, 80, 20);
}

/// Steps of these lengths from `start`, each with one kernel.
std::string stepsOf(int start, const std::vector<int>& lengths, const std::string& kernel) {
  std::string text = "[" + slice("cpu_op", "setup", 0, 1);
  for (const int length : lengths) {
    text += slice("user_annotation", "ProfilerStep#" + std::to_string(start), start, length) +
            launched(kernel, start + 1, start + 5, length / 2);
    start += length;
  }
  return text;
}

struct TimelineDriver : WindowDriver {
  void wait() {
    require(QTest::qWaitFor([&] { return !workspace.traces.isLoading(); }, kPatienceMs), "the trace");
  }

  void open(const fs::path& file) {
    workspace.open(file.string());
    wait();
    view = find<TimelineView>("Timeline");
  }
  void openText(const std::string& text) { open(scratch.write("trace.json", text)); }

  const Scene& scene() const { return view->scene(); }
  PlacedRow rowOf(std::string_view name) const { return scene().rowOf({0, named(scene().sections[0].trace(), name)}); }
  /// In the row of the named slice, above its label.
  QPoint pointAt(std::string_view name, int microseconds) const {
    return {static_cast<int>(scene().xOf(Nanoseconds{1000} * microseconds)), rowOf(name).rect.top() + 1};
  }
  void clickAt(QPoint point) const { QTest::mouseClick(view, Qt::LeftButton, {}, point); }
  void key(Qt::Key key) const { QTest::keyClick(view, key); }
  std::string selected() const {
    const auto& selection = workspace.traces.selection();
    return selection ? scene().sections[selection->section].trace().name(selection->slice) : "";
  }
  QString details() {
    const auto* pane = find<QAbstractScrollArea>("Selection");
    return pane->property("plainText").toString();
  }

  TimelineView* view = nullptr;
};

QStringList columnOf(const TableModel& table, int column) {
  QStringList cells;
  for (int row = 0; row < table.rowCount(); ++row) cells << table.index(row, column).data().toString();
  return cells;
}

}  // namespace

class TimelineTest : public QObject {
  Q_OBJECT

 private slots:
  void initTestCase() { WindowDriver::setUpApplication(); }

  void workIsDrawnInItsClassColourAndIdleTimeIsEmpty() {
    TimelineDriver driver;
    driver.openText(smallTrace());
    const QImage image = driver.view->grab().toImage();
    QCOMPARE(image.pixelColor(driver.pointAt("flash_fwd", 45)), colorOf(WorkClass::Matmul));
    QCOMPARE(image.pixelColor(driver.pointAt("flash_fwd", 65)), colors().surface);
    QCOMPARE(image.pixelColor(driver.pointAt("flash_fwd", 95)), colorOf(WorkClass::Attention));
  }

  void zoomedOutAHalfIdleStreamIsHalfAsHigh() {
    std::string text = "[";
    for (int start = 1; start < 40'000; start += 2) text += slice("kernel", "gemm", start, 1);
    TimelineDriver driver;
    driver.openText(text);
    const QImage image = driver.view->grab().toImage();
    const QRect row = driver.rowOf("gemm").rect;
    QCOMPARE(image.pixelColor(700, row.top() + row.height() * 2 / 3), colorOf(WorkClass::Matmul));
    QVERIFY(image.pixelColor(700, row.top() + row.height() / 3) != colorOf(WorkClass::Matmul));
  }

  void zoomKeepsTheTimeUnderThePointer() {
    TimeWindow window{.begin = 0, .length = 1000, .left = 100, .width = 500};
    window.zoom(4, 225, {0, 1000});
    QCOMPARE(window.timeAt(225), 250);
    QCOMPARE(window.length, 250);
  }

  void clickingSelectsAndTheKeysFollowTheLinks() {
    TimelineDriver driver;
    driver.openText(smallTrace());
    driver.clickAt(driver.pointAt("flash_fwd", 30));
    QVERIFY(driver.details().contains("<b>sgemm</b>") && driver.details().contains("aten::mm"));
    QCOMPARE(driver.scene().links().size(), 2U);
    for (const auto& [key, name] : {std::pair(Qt::Key_BracketLeft, "cudaLaunchKernel"),
                                    {Qt::Key_BracketLeft, "aten::mm"},
                                    {Qt::Key_BracketRight, "cudaLaunchKernel"},
                                    {Qt::Key_BracketRight, "<b>sgemm</b>"},
                                    {Qt::Key_Period, "flash_fwd"},
                                    {Qt::Key_Comma, "<b>sgemm</b>"},
                                    {Qt::Key_Down, "aten::mm"},
                                    {Qt::Key_Escape, ""}}) {
      driver.key(key);
      CHECK_TEXT(driver.selected(), name);
    }
  }

  void theKeysZoomCentreFitMarkAndUndo() {
    TimelineDriver driver;
    driver.openText(smallTrace());
    const TimeWindow& window = driver.scene().window;
    const double all = window.length;
    QTest::keyPress(driver.view, Qt::Key_W);
    QTRY_VERIFY(window.length < all / 2);
    QTest::keyRelease(driver.view, Qt::Key_W);
    driver.key(Qt::Key_Backspace);
    QCOMPARE(window.length, all);

    driver.clickAt(driver.pointAt("flash_fwd", 90));
    driver.key(Qt::Key_F);
    QVERIFY(window.length == all && std::abs(window.xOf(90'000) - window.left - window.width / 2) < 1);
    driver.key(Qt::Key_F);
    QVERIFY(window.length < 22'000);
    driver.key(Qt::Key_M);
    QVERIFY((driver.scene().marks == std::vector<TimeRange>{{80'000, 100'000}}));
    const auto* details = driver.find<QAbstractScrollArea>("Selection");
    driver.key(Qt::Key_Q);
    QVERIFY(!details->isVisible());
  }

  void searchDimsTheRestAndStepsThroughMatches() {
    TimelineDriver driver;
    driver.openText(smallTrace());
    driver.key(Qt::Key_Home);
    driver.enter("Search the timeline", "MM");
    QVERIFY(driver.shows("2 found"));
    CHECK_TEXT(driver.selected(), "aten::mm");
    QVERIFY(driver.view->grab().toImage().pixelColor(driver.pointAt("flash_fwd", 95)) != colorOf(WorkClass::Attention));
    auto* field = driver.find<QLineEdit>("Search the timeline");
    QTest::keyClick(field, Qt::Key_Return, Qt::ShiftModifier);
    CHECK_TEXT(driver.selected(), "<b>sgemm</b>");
    QTest::keyClick(field, Qt::Key_Return);
    CHECK_TEXT(driver.selected(), "aten::mm");
  }

  void aPinnedTrackStaysOnTopWhileTheRestScroll() {
    std::string text = smallTrace();
    for (int thread = 100; thread < 160; ++thread) text += slice("cpu_op", "other", 1, 1, "", thread);
    TimelineDriver driver;
    driver.openText(text);
    driver.clickAt(pinRect(driver.rowOf("aten::mm")).center());
    const int pinned = driver.rowOf("aten::mm").rect.top();
    const int scrolling = driver.rowOf("flash_fwd").rect.top();
    QVERIFY(pinned < scrolling);
    driver.key(Qt::Key_PageDown);
    QVERIFY(driver.rowOf("aten::mm").rect.top() == pinned && driver.rowOf("flash_fwd").rect.top() < scrolling);
  }

  void aDraggedRangeFiltersTheTableWhichLeadsBack() {
    TimelineDriver driver;
    driver.openText(smallTrace());
    QTest::mousePress(driver.view, Qt::LeftButton, {}, driver.pointAt("flash_fwd", 60));
    QTest::mouseMove(driver.view, driver.pointAt("flash_fwd", 99));
    QTest::mouseRelease(driver.view, Qt::LeftButton, {}, driver.pointAt("flash_fwd", 99));
    driver.window.showPage(Page::Kernels);
    auto* table = driver.find<QTableView>("Totals");
    QTRY_COMPARE(table->model()->rowCount(), 1);
    table->setCurrentIndex(table->model()->index(0, 0));
    QTest::keyClick(table, Qt::Key_Return);
    QVERIFY(driver.window.page() == Page::Timeline);
    CHECK_TEXT(driver.selected(), "flash_fwd");
  }

  void aDraggedRangeIsSummarisedInTheDrawer() {
    TimelineDriver driver;
    driver.openText(smallTrace());
    QTest::mousePress(driver.view, Qt::LeftButton, {}, driver.pointAt("flash_fwd", 60));
    QTest::mouseMove(driver.view, driver.pointAt("flash_fwd", 99));
    QTest::mouseRelease(driver.view, Qt::LeftButton, {}, driver.pointAt("flash_fwd", 99));
    QTRY_VERIFY(driver.details().contains("flash_fwd"));
    QVERIFY(driver.details().contains("attention") && !driver.details().contains("sgemm"));
  }

  void theDrawerGrowsForASelectionAndShrinksWithoutOne() {
    TimelineDriver driver;
    driver.openText(smallTrace());
    const QWidget* drawer = driver.find<QWidget>("drawer");
    const int line = drawer->fontMetrics().height();
    QTRY_VERIFY(drawer->height() < driver.window.height() / 10);
    QTest::mouseClick(driver.view, Qt::LeftButton, {}, driver.pointAt("flash_fwd", 90));
    QTRY_VERIFY(drawer->height() >= 14 * line);
    QTest::keyClick(driver.view, Qt::Key_Escape);
    QTRY_VERIFY(drawer->height() < driver.window.height() / 10);
  }

  void aPointOfTheRooflineLeadsToItsKernel() {
    const auto product = [](const std::string& dims, int start, const std::string& kernel) {
      return slice("cpu_op", "aten::mm", start, 5, R"("Input type": ["float", "float"], "Input Dims": )" + dims) +
             launched(kernel, start + 1, start + 10, 100 - start / 10);
    };
    TimelineDriver driver;
    driver.openText("[" + product("[[512, 512], [512, 512]]", 0, "square") +
                    product("[[1, 512], [512, 512]]", 200, "thin"));
    driver.window.showPage(Page::Kernels);
    const auto* table = driver.find<QTableView>("Totals");
    QTRY_COMPARE(table->model()->rowCount(), 2);
    driver.click("Roofline");
    auto* chart = driver.window.findChild<RooflineChart*>();
    QTRY_VERIFY(chart->positionOf(1) && chart->rect().contains(*chart->positionOf(1)));
    QVERIFY(driver.fitsSmallestWindow());
    QWidget* plot = chart->findChild<QWidget*>();
    QTest::mouseClick(plot, Qt::LeftButton, {}, *chart->positionOf(1));
    CHECK_TEXT(driver.selected(), "thin");
    QTest::mouseDClick(plot, Qt::LeftButton, {}, *chart->positionOf(0));
    QVERIFY(driver.window.page() == Page::Timeline);
    CHECK_TEXT(driver.selected(), "square");
  }

  void aFindingLeadsIntoTheTimeline() {
    TimelineDriver driver;
    driver.openText("[" + slice("cpu_op", "aten::cudnn_convolution", 0, 9) + launched("nchwToNhwcKernel", 1, 5, 30) +
                    launched("fprop", 3, 35, 60));
    driver.window.showPage(Page::Kernels);
    QTRY_VERIFY(driver.shows("convolutions take"));
    driver.click("Findings");
    QTRY_VERIFY(driver.shows("memory_format: channels_last"));
    driver.click("Show in the timeline");
    QVERIFY(driver.window.page() == Page::Timeline);
    CHECK_TEXT(driver.selected(), "nchwToNhwcKernel");
  }

  void aClickInTheMemoryChartListsThatMoment() {
    const auto allocation = [](int time, int address, int bytes, int total) {
      return fmt::format(
          R"({{"ph": "i", "name": "[memory]", "pid": 9, "tid": 7, "ts": {}, "args": {{"Addr": {}, "Bytes": {}, )"
          R"("Total Allocated": {}, "Device Type": 0}}}},)",
          time, address, bytes, total);
    };
    TimelineDriver driver;
    driver.openText("[" + slice("cpu_op", "aten::mm", 0, 10) + slice("cpu_op", "aten::add", 900, 100) +
                    allocation(1, 8, 100, 100) + allocation(901, 16, 700, 800) + allocation(990, 16, -700, 100));
    driver.window.showPage(Page::Kernels);
    const TableModel& table = static_cast<TableView*>(driver.find<QTableView>("Totals"))->table();
    QTRY_COMPARE(table.rowCount(), 2);
    driver.click("Memory");
    QTRY_COMPARE(columnOf(table, 4), QStringList({"700 B", "100 B", "800 B"}));
    auto* chart = driver.find<QWidget>("Memory over time");
    QVERIFY(QTest::qWaitFor([&] {
      QTest::mouseClick(chart, Qt::LeftButton);
      QTest::qWait(50);
      return columnOf(table, 4) == QStringList({"100 B", "100 B"});
    }));
    driver.click("Copy as command line");
    QVERIFY(QGuiApplication::clipboard()->text().endsWith("--table memory --at 1000ns"));
  }

  void aClickedFrameFillsTheFlameGraph() {
    TimelineDriver driver;
    driver.openText(smallTrace());
    driver.window.showPage(Page::Kernels);
    const auto* table = driver.find<QTableView>("Totals");
    QTRY_COMPARE(table->model()->rowCount(), 2);
    driver.click("Operators");
    driver.click("View: Flame graph");
    QTRY_COMPARE(table->model()->rowCount(), 3);
    auto* flames = driver.window.findChild<FlameGraph*>();
    QTRY_COMPARE(std::lround(100 * flames->rectOf(1).width() / flames->width()), 60);
    QTest::mouseClick(flames, Qt::LeftButton, {}, flames->rectOf(2).center().toPoint());
    CHECK_TEXT(driver.selected(), "flash_fwd");
    QVERIFY(flames->rectOf(2).width() == flames->width() && flames->rectOf(1).width() == 0);
  }

  void tablesSortFilterAndCopy() {
    TimelineDriver driver;
    driver.openText(smallTrace() + launched("=cmd", 110, 120, 25));
    driver.window.showPage(Page::Kernels);
    auto* view = static_cast<TableView*>(driver.find<QTableView>("Totals"));
    const QAbstractItemModelTester tester(&view->table());
    QTRY_COMPARE(columnOf(view->table(), 0), QStringList({"<b>sgemm</b>", "=cmd", "flash_fwd"}));
    view->sortByColumn(3, Qt::AscendingOrder);
    QTRY_COMPARE(columnOf(view->table(), 3), QStringList({"20.0 µs", "25.0 µs", "30.0 µs"}));
    driver.enter("Filter by name", "CMD");
    QTRY_COMPARE(view->table().rowCount(), 1);
    driver.click("Copy");
    QVERIFY(QGuiApplication::clipboard()->text().contains("\n\"'=cmd\"\t"));
  }

  void twoTracesAreAlignedAtAStepAndDiffed() {
    TimelineDriver driver;
    driver.openText(stepsOf(700, {100, 100}, "triton_poi_fused_add_0"));
    driver.workspace.traces.compareWith(driver.scratch.write("eager.json", stepsOf(50, {900, 300, 200}, "add")));
    driver.wait();
    const Scene& scene = driver.scene();
    QCOMPARE(scene.sections.size(), 2U);
    QVERIFY(scene.sections[0].shown.origin == 950'000 && scene.sections[1].shown.origin == 800'000);
    QVERIFY((scene.focus() == TimeRange{0, 300'000}));
    QTRY_VERIFY(driver.shows("200 µs shorter"));
    QTest::mouseClick(driver.find<QWidget>("Steps of eager.json"), Qt::LeftButton, {}, {2, 10});
    QVERIFY((scene.focus() == TimeRange{0, 900'000}));
    QTRY_VERIFY(driver.shows("800 µs shorter"));

    driver.window.showPage(Page::Kernels);
    const TableModel& table = static_cast<TableView*>(driver.find<QTableView>("Totals"))->table();
    QTRY_COMPARE(columnOf(table, 0), QStringList({"other", "GPU idle", "fused", "Total"}));
    QCOMPARE(columnOf(table, 1), QStringList({"Gone", "", "New", ""}));
  }

  void theComparePageSaysWhyUnlessTheTracesDisagree() {
    TimelineDriver driver;
    RunResult result;
    result.state = RunResult::State::Complete;
    result.model = "model.py";
    result.baseline = "eager";
    result.winner = "fast";
    for (const auto& [name, length] : {std::pair("eager", 900), {"fast", 400}, {"odd", 950}}) {
      CandidateResult& candidate = result.candidates.emplace_back();
      candidate.name = name;
      candidate.status = Status::Ok;
      candidate.verdict = candidate.name == "eager" ? Verdict::Baseline : Verdict::Faster;
      candidate.medianMs = candidate.speedup = 1;
      candidate.speedupInterval = {1, 1};
      candidate.trace = candidate.name + ".json";
      driver.scratch.write(candidate.trace, "[" + slice("user_annotation", "ProfilerStep#0", 0, length) +
                                                slice("cpu_op", "aten::mm", 0, length));
    }
    ResultFolder(driver.scratch.path()).save(result);
    driver.workspace.open(driver.scratch.path().string());
    QTRY_VERIFY(driver.shows("WHY IT IS FASTER") && driver.shows("matmul −500 µs"));
    driver.workspace.select("odd");
    QTRY_VERIFY(driver.shows("contradict the timing") && !driver.shows("WHY IT IS FASTER"));
  }

  void lostDataGetsABannerAndLoadingCanBeCancelled() {
    TimelineDriver driver;
    driver.workspace.open(driver.scratch.write("cut.json", smallTrace() + "{\"ph\": \"X\", \"na").string());
    driver.workspace.traces.cancelLoading();
    driver.click("Try again");
    driver.wait();
    QVERIFY(driver.shows("cut.json: The file is cut short"));
    QCOMPARE(driver.workspace.traces.shown().at(0).trace->size(), 5U);
  }

  void theViewSavesAsPngAndSvg() {
    TimelineDriver driver;
    driver.openText(smallTrace() + launched("bell\\u0007&", 110, 120, 25));
    saveImage(driver.scene(), driver.scratch.path() / "view.png");
    const QImage image(QString::fromStdString((driver.scratch.path() / "view.png").string()));
    QCOMPARE(image.pixelColor(driver.pointAt("flash_fwd", 95) * 2), colorOf(WorkClass::Attention));

    saveImage(driver.scene(), driver.scratch.path() / "view.svg");
    QXmlStreamReader svg(QByteArray::fromStdString(readFile(driver.scratch.path() / "view.svg", 1 << 20)));
    QStringList texts;
    while (!svg.atEnd()) {
      if (svg.readNext() == QXmlStreamReader::Characters) texts << svg.text().toString();
    }
    QVERIFY(!svg.hasError() && texts.contains("<b>sgemm</b>"));
  }

  void everyRealTraceCanBeExplored() {
    if (!isFolder(realTraces())) QSKIP("The recordings from real GPUs are not beside this checkout.");
    TimelineDriver driver;
    int opened = 0;
    for (const fs::path& file : traceFilesIn(realTraces())) {
      driver.open(file);
      for (const Qt::Key key :
           {Qt::Key_Down, Qt::Key_BracketLeft, Qt::Key_F, Qt::Key_F, Qt::Key_BracketRight, Qt::Key_Home}) {
        driver.key(key);
        driver.view->repaint();
      }
      QVERIFY2(driver.details().contains("Duration"), file.c_str());
      ++opened;
    }
    QVERIFY(opened >= 16);
  }
};

}  // namespace tb::ui

QTEST_MAIN(tb::ui::TimelineTest)
#include "timeline_test.moc"
