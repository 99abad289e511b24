#include <QTreeView>

#include "tests/support/window_driver.h"
#include "ui/timeline/timeline_view.h"

namespace tb::ui {
namespace {

constexpr const char* kTrace = R"([
{"ph": "X", "cat": "cuda_runtime", "name": "cudaLaunchKernel", "pid": 9, "tid": 9, "ts": 100, "dur": 10, "args": {"correlation": 1}},
{"ph": "X", "cat": "kernel", "name": "<b>sgemm</b>", "pid": 0, "tid": 7, "ts": 120, "dur": 30, "args": {"correlation": 1, "grid": [2, 1, 1]}},
{"ph": "X", "cat": "kernel", "name": "flash_fwd", "pid": 0, "tid": 7, "ts": 180, "dur": 20}])";

TimelineView* open(WindowDriver& driver, const fs::path& file) {
  driver.workspace.open(file.string());
  WindowDriver::require(
      QTest::qWaitFor([&] { return !driver.workspace.traces.isLoading(); }, WindowDriver::kPatienceMs), "the trace");
  return driver.find<TimelineView>("Timeline");
}

/// On the first stream, at this many microseconds from the start.
QPoint pointAt(const TimelineView& view, int microseconds) {
  return {static_cast<int>(view.timeWindow().xOf(Nanoseconds{1000} * microseconds)),
          kRulerHeight + view.scene().rows()[1].top + 2};
}

}  // namespace

class TimelineTest : public QObject {
  Q_OBJECT

 private slots:
  void initTestCase() { WindowDriver::setUpApplication(); }

  void workIsDrawnInItsClassColourAndIdleTimeIsEmpty() {
    WindowDriver driver;
    TimelineView* view = open(driver, driver.scratch.write("trace.json", kTrace));
    const QImage image = view->viewport()->grab().toImage();
    QCOMPARE(image.pixelColor(pointAt(*view, 45)), colorOf(WorkClass::Matmul));
    QCOMPARE(image.pixelColor(pointAt(*view, 65)), colors().surface);
    QCOMPARE(image.pixelColor(pointAt(*view, 95)), colorOf(WorkClass::Attention));
  }

  void zoomKeepsTheTimeUnderThePointer() {
    TimeWindow window{.begin = 0, .length = 1000, .left = 100, .width = 500};
    window.zoom(4, 225, {0, 1000});
    QCOMPARE(window.timeAt(225), 250);
    QCOMPARE(window.length, 250);
  }

  void clickingSelectsAndTheKeysFollowTheLaunch() {
    WindowDriver driver;
    TimelineView* view = open(driver, driver.scratch.write("trace.json", kTrace));
    QTest::mouseClick(view->viewport(), Qt::LeftButton, {}, pointAt(*view, 30));
    const QString details = driver.find<QPlainTextEdit>("Selection")->toPlainText();
    QVERIFY(details.contains("<b>sgemm</b>") && details.contains("grid: [2, 1, 1]"));

    const double before = view->timeWindow().length;
    QTest::keyClick(view, Qt::Key_W);
    QVERIFY(view->timeWindow().length < before);
    QTest::keyClick(view, Qt::Key_BracketLeft);
    QVERIFY(driver.find<QPlainTextEdit>("Selection")->toPlainText().startsWith("cudaLaunchKernel"));
  }

  void aDraggedRangeFiltersTheTableWhichLeadsBack() {
    WindowDriver driver;
    TimelineView* view = open(driver, driver.scratch.write("trace.json", kTrace));
    QTest::mousePress(view->viewport(), Qt::LeftButton, {}, pointAt(*view, 60));
    QTest::mouseMove(view->viewport(), pointAt(*view, 99));
    QTest::mouseRelease(view->viewport(), Qt::LeftButton, {}, pointAt(*view, 99));
    driver.press(Qt::Key_5);
    auto* table = driver.find<QTreeView>("Totals");
    QTRY_COMPARE(table->model()->rowCount(), 1);
    table->setCurrentIndex(table->model()->index(0, 0));
    QTest::keyClick(table, Qt::Key_Return);
    QVERIFY(driver.window.page() == Page::Timeline);
    QVERIFY(driver.find<QPlainTextEdit>("Selection")->toPlainText().startsWith("flash_fwd"));
  }

  void aRealGpuTraceShowsItsStreamsAndKernels() {
    if (!isFolder(realTraces())) QSKIP("The recordings from real GPUs are not beside this checkout.");
    WindowDriver driver;
    const TimelineView* view = open(driver, realTraces() / "a100_cuda_graphs.json.gz");
    QCOMPARE(std::ranges::count_if(view->scene().traces().front().trace->tracks, &Track::onGpu), 6);
    driver.press(Qt::Key_5);
    const QAbstractItemModel* rows = driver.find<QTreeView>("Totals")->model();
    QTRY_VERIFY(rows->index(0, 0).data().toString().startsWith("ncclKernel_SendRecv"));
  }
};

}  // namespace tb::ui

QTEST_MAIN(tb::ui::TimelineTest)
#include "timeline_test.moc"
