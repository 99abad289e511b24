#include <QComboBox>
#include <QMenu>
#include <QTableWidget>
#include <QTreeWidget>

#include "tests/support/window_driver.h"
#include "ui/timeline/timeline_view.h"

namespace tb::ui {
namespace {

/// Sleeps unless it is autocast, so that the winner is known on any machine.
constexpr const char* kModel = R"(import time, torch
class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(8, 8)
    def forward(self, x):
        if not torch.is_autocast_enabled("cpu"):
            time.sleep(0.02)
        return self.layer(x)
def build():
    print("built the net")
    torch.set_num_threads(1)  # on a busy machine, threads can wait for each other longer than the sleep
    return Net(), (torch.randn(2, 8),)
)";

}  // namespace

class JobTest : public QObject {
  Q_OBJECT

 private slots:
  void initTestCase() {
    WindowDriver::setUpApplication();
    qputenv("CUDA_VISIBLE_DEVICES", "");
  }

  void goesFromAModelToAnExportedFile() {
    WindowDriver driver;
    Workspace& workspace = driver.workspace;
    driver.enter("Model to open", QString::fromStdString(driver.scratch.write("net.py", kModel).string()));
    QTRY_VERIFY_WITH_TIMEOUT(!workspace.model.isLoading(), WindowDriver::kPatienceMs);
    QVERIFY(driver.shows("72 parameters") && driver.shows("2 × 8"));
    QCOMPARE(driver.find<QTreeWidget>("Modules")->topLevelItem(0)->text(0), "layer");
    driver.enter("Timing budget, s", "0.1");

    // Of the default candidates, one is made quick to compile and one invalid.
    driver.press(Qt::Key_2);
    workspace.select("compiled");
    auto* backend = driver.find<QComboBox>("Backend");
    QTest::keyClick(backend, Qt::Key_Down);
    QVERIFY(contains(driver.studyText(), "backend: aot_eager"));
    workspace.select("compiled-bf16");
    driver.enter("Recompile limit", "many");

    workspace.select("bf16");
    driver.click("run");
    QVERIFY(driver.window.page() == Page::Compare);
    QTRY_VERIFY_WITH_TIMEOUT(!workspace.run.isRunning(), WindowDriver::kPatienceMs);
    QVERIFY(driver.find<QLabel>("verdict")->text().startsWith("bf16 is "));
    QCOMPARE(driver.find<QTableWidget>("Results")->item(0, 0)->text(), "bf16");
    QVERIFY(workspace.run.find("compiled")->graphs > 0 &&
            workspace.run.find("compiled-bf16")->status == Status::Invalid);
    driver.click("Show log");
    QVERIFY(driver.find<QPlainTextEdit>("Log")->toPlainText().contains("built the net"));
    workspace.select("bf16");  // on a busy machine, that button was one of the baseline's, in the drawer

    driver.click("Show timeline");
    QTRY_VERIFY(!workspace.traces.isLoading());
    QVERIFY(driver.find<TimelineView>("Timeline")->isVisible() && workspace.traces.shown().size() == 2);
    driver.press(Qt::Key_5);
    const QAbstractItemModel* totals = driver.find<QAbstractItemView>("Totals")->model();
    QTRY_VERIFY(totals->rowCount() > 0);
    driver.click("Table: Operators");
    QTRY_VERIFY(!totals->match(totals->index(0, 0), Qt::DisplayRole, "aten::linear", 1, Qt::MatchExactly).isEmpty());
    driver.enter("Filter by name", "addmm");
    QTRY_COMPARE(totals->rowCount(), 1);
    CHECK_TEXT(totals->index(0, 0).data().toString().toStdString(), "aten::addmm");

    driver.press(Qt::Key_3);
    driver.click("Export bf16…");
    const fs::path file = driver.scratch.path() / "config.yaml";
    driver.enter("File", QString::fromStdString(file.string()));
    driver.click("write");
    CHECK_TEXT(readFile(file, 1000), driver.find<QPlainTextEdit>("Preview")->toPlainText().toStdString());
    QCOMPARE(yaml(readFile(file, 1000)), yaml("{version: 1, precision: {autocast: bfloat16}}"));

    driver.press(Qt::Key_2);
    driver.click("TF32: Off");
    driver.press(Qt::Key_3);
    QVERIFY(driver.shows("may be out of date"));

    WindowDriver later;
    later.workspace.open(workspace.run.folder().path().string());
    QVERIFY(later.find<QLabel>("verdict")->text().startsWith("bf16 is ") && !later.shows("out of date"));
  }

  void tunesThenExplainsAndOffersTheRemedy() {
    WindowDriver driver;
    Workspace& workspace = driver.workspace;
    driver.scratch.write("net.py", kModel);
    // With this target, the search has only the arguments of torch.compile to try, and with no compiler those fail at
    // once.
    qputenv("CXX", "no-such-compiler");
    const auto restore = qScopeGuard([] { qunsetenv("CXX"); });
    workspace.open(driver.scratch
                       .write("study.yaml",
                              "model: net.py\nmeasure: {budget_s: 0.1, target: torch}\ncandidates:\n  eager: {}\n"
                              "  whole: {compile: {enabled: true, backend: eager, fullgraph: true}}\n")
                       .string());
    driver.click("Tune…");
    driver.click("Start tuning");
    QVERIFY(workspace.run.isRunning());
    QTRY_VERIFY_WITH_TIMEOUT(!workspace.run.isRunning(), WindowDriver::kPatienceMs);
    const RunResult& result = *workspace.run.result();
    QVERIFY(result.search->finished && driver.shows("The search tried") && !driver.shows("out of date"));
    QVERIFY(workspace.study().find(result.winner.value_or("")) == workspace.selected());

    workspace.select("whole");
    emit workspace.pageWanted(Page::Diagnostics);
    QVERIFY(driver.find<QPlainTextEdit>("Source")->toPlainText().contains(">    8              time.sleep"));
    driver.click("Try as new candidate");
    QVERIFY(driver.window.page() == Page::Settings && workspace.selected()->settings.compiles());
    QVERIFY(!workspace.selected()->settings.get(keys::compile::fullgraph));

    workspace.select("eager");
    emit workspace.pageWanted(Page::Kernels);
    QTRY_VERIFY(driver.shows("while traced"));
    driver.click("Findings");
    QTRY_VERIFY(driver.shows("compile.enabled: true"));
    driver.click("Try as new candidate");
    QTRY_VERIFY(driver.window.page() == Page::Settings && workspace.selected()->settings.compiles());

    auto* past = driver.window.findChild<QMenu*>("Past runs");
    emit past->aboutToShow();
    workspace.run.show(std::nullopt, {});
    past->actions().front()->trigger();
    QVERIFY(workspace.run.result()->search && !driver.shows("files have changed"));
    driver.scratch.write("net.py", std::string(kModel) + "# edited\n");
    past->actions().front()->trigger();
    QVERIFY(driver.shows("the model's files have changed"));
  }

  void stopEndsAHungRunWhileTheWindowStaysAlive() {
    WindowDriver driver;
    driver.scratch.write("net.py", "import time\ndef build():\n    time.sleep(1000)\n");
    driver.workspace.open(driver.scratch.write("study.yaml", "model: net.py\ncandidates: {eager: {}}\n").string());
    driver.press(Qt::Key_R);
    QTRY_VERIFY_WITH_TIMEOUT(driver.shows("Loading · eager"), WindowDriver::kPatienceMs);
    driver.click("run");
    QTRY_VERIFY_WITH_TIMEOUT(driver.shows("Stopped before a verdict"), WindowDriver::kPatienceMs);
    QVERIFY(driver.workspace.run.folder().load().find("eager")->status == Status::Cancelled);
  }
};

}  // namespace tb::ui

QTEST_MAIN(tb::ui::JobTest)
#include "job_test.moc"
