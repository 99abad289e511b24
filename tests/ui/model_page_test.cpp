#include <QComboBox>
#include <QDialog>
#include <QMenu>
#include <QProgressBar>
#include <QPushButton>
#include <QTreeWidget>
#include <semaphore>

#include "tests/support/window_driver.h"

namespace tb::ui {
namespace {

constexpr const char* kConfig = R"({"model_type": "bert", "architectures": ["BertForMaskedLM"], "vocab_size": 50,
  "hidden_size": 16, "num_hidden_layers": 4, "num_attention_heads": 2, "intermediate_size": 16})";

/// A run that stays in the middle of a download until it is stopped.
class Downloading : public LocalMachine {
 public:
  Downloading() : LocalMachine("") {}

  RunResult run(const RunRequest& /*request*/, const RunObserver& observer,
                const std::stop_token& stop) const override {
    observer.onProgress({"eager", "downloading weights, 42% of 522.7 MiB"});
    std::binary_semaphore stopped(0);
    const std::stop_callback wake(stop, [&] { stopped.release(); });
    stopped.acquire();
    throw Cancelled();
  }
};

}  // namespace

class ModelPageTest : public QObject {
  Q_OBJECT

 private slots:
  void initTestCase() {
    WindowDriver::setUpApplication();
    qputenv("CUDA_VISIBLE_DEVICES", "");
    qputenv("HF_HUB_OFFLINE", "1");
  }

  void aClickGivesAModuleItsOwnSettingsAndAWrongCandidateIsRepaired() {
    WindowDriver driver;
    Workspace& workspace = driver.workspace;
    const fs::path model = fs::path(environmentVariable("TUNEBENCH_SOURCE")) / "tests/data/cases/positions_in_bf16.py";
    workspace.open(driver.scratch
                       .write("study.yaml", "model: " + toJsonLine(model.string()) +
                                                "\nmeasure: {budget_s: 0.1}\ncandidates:\n  eager: {}\n"
                                                "  half: {precision: {autocast: bfloat16}}\n")
                       .string());
    workspace.model.load(workspace.study());
    QTRY_VERIFY_WITH_TIMEOUT(!workspace.model.isLoading(), WindowDriver::kPatienceMs);
    workspace.select("half");
    driver.window.showPage(Page::Model);
    auto* tree = driver.find<QTreeWidget>("Modules");
    constexpr int kStep = 6;
    constexpr int kEntry = 7;
    const auto choose = [&](const QString& title) {
      const QRect cell = tree->visualRect(tree->model()->index(2, kEntry));
      QTest::mouseClick(tree->viewport(), Qt::LeftButton, {}, cell.center());
      auto* menu = driver.find<QMenu>("");
      for (QAction* action : menu->actions()) {
        if (action->text() == title) QTest::mouseClick(menu, Qt::LeftButton, {}, menu->actionGeometry(action).center());
      }
    };
    choose("Keep the precision as loaded");
    QCOMPARE(workspace.selected()->settings[keys::modules], yaml("{head: {precision: {autocast: null}}}"));
    QCOMPARE(tree->topLevelItem(2)->text(kEntry), "no autocast");
    choose("Remove the entry head");
    QVERIFY(!workspace.selected()->settings.isChanged(keys::modules));

    driver.window.showPage(Page::Settings);
    driver.typeAtEnd("  typo: {modules: {angels: {compile: false}}}");
    QTRY_VERIFY(workspace.study().find("typo") != nullptr);
    CHECK_TEXT(workspace.study().find("typo")->diagnostics.at(0).fix->title, "Use angles");

    workspace.startRun();
    QTRY_VERIFY_WITH_TIMEOUT(!workspace.run.isRunning(), WindowDriver::kPatienceMs);
    QTRY_VERIFY(tree->topLevelItem(1)->text(kStep).endsWith('%'));
    workspace.select("half");
    driver.window.showPage(Page::Diagnostics);
    driver.click("Try as new candidate");
    QTRY_VERIFY_WITH_TIMEOUT(!workspace.run.isRunning(), WindowDriver::kPatienceMs);
    QCOMPARE(workspace.selected()->settings[keys::modules], yaml("{angles: {precision: {autocast: null}}}"));
    QVERIFY(workspace.run.find(workspace.selected()->name)->medianMs);
  }

  void opensACommandAndTurnsItsOwnSettingOff() {
    WindowDriver driver;
    Workspace& workspace = driver.workspace;
    const fs::path scripts = fs::path(environmentVariable("TUNEBENCH_SOURCE")) / "tests" / "data" / "scripts";
    driver.enter("Command to open", "python train.py | tee log");
    QVERIFY(workspace.isEmpty() && driver.shows("only a shell understands"));
    driver.enter(
        "Command to open",
        QString::fromStdString(Command{{LocalMachine().python(), "own_settings.py"}, scripts}.textWithFolder()));
    QTRY_VERIFY_WITH_TIMEOUT(!workspace.model.isLoading(), WindowDriver::kPatienceMs);
    if (workspace.model.error() && workspace.model.error()->code() == "unprotected") QSKIP("needs user namespaces");
    QVERIFY2(driver.shows("model is trained, with 4 calls a step"), qPrintable(driver.everyText()));
    QVERIFY(!driver.shows("Batch size") && !driver.shows("Task") && driver.shows("Step marker") &&
            driver.fitsSmallestWindow());

    driver.window.showPage(Page::Settings);
    driver.click("Turn it off");
    QVERIFY(workspace.selected()->settings.isSpelledOutAt(keys::precision::autocast));
    driver.window.showPage(Page::Export);
    const QString usage = driver.find<QPlainTextEdit>("Usage")->toPlainText();
    QVERIFY(usage.contains("python own_settings.py") && usage.contains("tunebench.attach("));
    QVERIFY(driver.find<QPlainTextEdit>("Preview")->toPlainText().contains("autocast: null"));
  }

  void aResultsCommandRunsOnlyOnceItIsShownAndConfirmed() {
    WindowDriver driver;
    driver.scratch.write("result.json", R"({"format": "tunebench-result", "version": 1, "command": ["true", "--now"],
      "directory": "/", "baseline": "script", "candidates": [{"name": "script"}]})");
    QVERIFY(driver.workspace.open(driver.scratch.path().string()));
    driver.workspace.startRun();
    QVERIFY(!driver.workspace.run.isRunning() && driver.shows("true --now"));
    driver.click("Run this command");
    QVERIFY(driver.workspace.run.isRunning());
  }

  void changesTheTaskTheLayersAndTheInputs() {
    WindowDriver driver;
    Workspace& workspace = driver.workspace;
    driver.enter("Model to open", QString::fromStdString(driver.scratch.write("config.json", kConfig).string()));
    QTRY_VERIFY_WITH_TIMEOUT(!workspace.model.isLoading(), WindowDriver::kPatienceMs);
    QVERIFY(driver.shows("Masked language model") && driver.shows("4 × 128"));

    driver.click("Edit inputs");
    driver.enter("Shape of input 1 in sample 1", "2 by 8");
    QVERIFY(driver.shows("needs a shape") && !driver.find<QAbstractButton>("Apply")->isEnabled());
    driver.find<QLineEdit>("Shape of input 1 in sample 1")->setText("2x8");
    driver.click("Add sample");
    driver.enter("Shape of input 1 in sample 2", "2x16");
    QCOMPARE(workspace.study().root["workload"]["inputs"],
             yaml("[[{name: input_ids, shape: [2, 8]}], [{name: input_ids, shape: [2, 16]}]]"));

    driver.window.activateWindow();
    QVERIFY(QTest::qWaitForWindowActive(&driver.window));
    auto* task = driver.find<QComboBox>("Model task");
    emit task->activated(task->findText("token_classification"));
    driver.enter("Layers", "1");
    QTest::mouseClick(driver.find<QWidget>("workload.random_weights")->findChildren<QPushButton*>().at(1),
                      Qt::LeftButton);
    QTRY_VERIFY_WITH_TIMEOUT(!workspace.model.isLoading(), WindowDriver::kPatienceMs);
    QTRY_VERIFY(driver.shows("BertForTokenClassification") && driver.shows("2 × 8*"));
    QVERIFY(driver.shows("only 1 of its 4 layers") && driver.shows("random weights, cut to 1 layer"));

    driver.click("Edit inputs");
    driver.click("Use the model's own");
    QVERIFY(workspace.study().root["workload"]["inputs"].isNull());
  }

  void addsAnAdapterAndFreezesPartOfIt() {
    WindowDriver driver;
    Workspace& workspace = driver.workspace;
    const auto written = [&] { return workspace.study().root["workload"]["adapter"]; };
    const auto turn = [&](int on) {
      QTest::mouseClick(driver.find<QWidget>("adapter.switch")->findChildren<QPushButton*>().at(on), Qt::LeftButton);
    };
    driver.enter("Model to open", QString::fromStdString(driver.scratch.write("config.json", kConfig).string()));
    QVERIFY(!driver.shows("Alpha") && !driver.shows("Accumulation"));
    driver.window.activateWindow();
    QVERIFY(QTest::qWaitForWindowActive(&driver.window));
    auto* task = driver.find<QComboBox>("Task");
    emit task->activated(task->findText("training"));
    turn(1);
    driver.enter("Rank", "0");
    QVERIFY(driver.shows("adapter.rank must be a whole number"));
    driver.enter("Rank", "8");
    QCOMPARE(written(), yaml("{}"));
    driver.enter("Rank", "2");
    driver.enter("Targets", "query, key");
    driver.enter("Frozen", "layer.[1-3]");
    QTRY_VERIFY_WITH_TIMEOUT(driver.shows("LoRA rank 2 · 128 trainable"), WindowDriver::kPatienceMs);
    QVERIFY(driver.shows("Accumulation") && driver.fitsSmallestWindow());
    turn(0);
    QVERIFY(written().isNull() && !driver.shows("Alpha"));
  }

  void showsWeightsAloneAndSaysWhenTheyAreCut() {
    WindowDriver driver("/absent/python");
    const std::string header = R"({"head.weight": {"dtype": "F16", "shape": [2, 3], "data_offsets": [0, 12]}})";
    const std::string start = static_cast<char>(header.size()) + std::string(7, '\0') + header;
    driver.workspace.open(driver.scratch.write("w.safetensors", start + "123456789012").string());
    QTRY_VERIFY(driver.shows("6 parameters") && driver.shows("can be inspected but not run"));
    QCOMPARE(driver.find<QTreeWidget>("Modules")->topLevelItem(0)->text(0), "head");
    driver.workspace.open(driver.scratch.write("cut.safetensors", start + "123").string());
    QTRY_VERIFY(driver.shows("cut.safetensors is cut short"));
  }

  void showsADownloadUntilTheRunEnds() {
    const Downloading machine;
    Workspace workspace(machine);
    MainWindow window(workspace);
    window.show();
    const Scratch scratch;
    workspace.open(scratch.write("study.yaml", "model: org/model").string());
    workspace.startRun();
    emit workspace.pageWanted(Page::Model);
    const auto bars = window.findChildren<QProgressBar*>();
    QProgressBar* bar = *std::ranges::find(bars, "Download", &QWidget::accessibleName);
    QTRY_VERIFY(bar->isVisible());
    QCOMPARE(bar->value(), 42);
    workspace.run.stop();
    QTRY_VERIFY(!bar->isVisible());
  }
};

}  // namespace tb::ui

QTEST_MAIN(tb::ui::ModelPageTest)
#include "model_page_test.moc"
