#include <QAbstractItemView>
#include <QApplication>
#include <QComboBox>
#include <QTabBar>

#include "tests/support/window_driver.h"

namespace tb::ui {
namespace {

constexpr const char* kStudy =
    "# Mine\nmodel: net.py\ncandidates:\n  first:  # keep me\n    compile: {enabled: true}\n  second: {}\n";

fs::path openStudy(WindowDriver& driver, const std::string& text = kStudy) {
  driver.scratch.write("net.py", "open(__file__ + '.ran', 'w')");
  fs::path file = driver.scratch.write("study.yaml", text);
  driver.workspace.open(file.string());
  return file;
}

constexpr const char* kRecipe =
    "model:\n  _target_: net.py:make\n  pretrained_model_name_or_path: org/model\n"
    "distributed:\n  strategy: fsdp2  # mine\ncompile:\n  enabled: true\n";

void choose(WindowDriver& driver, const QString& box, const QString& item) {
  auto* found = driver.find<QComboBox>(box);
  found->setCurrentText(item);
  emit found->activated(found->currentIndex());
}

/// Types in the field, and takes the first word that is offered.
void typeAndComplete(QWidget* field, const QString& text) {
  QTest::keyClicks(field, text);
  WindowDriver::require(QApplication::activePopupWidget() != nullptr, "the list of completions");
  QTest::keyClick(QApplication::activePopupWidget(), Qt::Key_Return);
}

}  // namespace

class EditingTest : public QObject {
  Q_OBJECT

 private slots:
  void initTestCase() { WindowDriver::setUpApplication(); }

  void openingAStudyRunsNothing() {
    WindowDriver driver;
    openStudy(driver);
    driver.press(Qt::Key_1);
    QVERIFY(driver.shows("net.py is not loaded"));
    QVERIFY(!driver.workspace.model.isLoading() && !isFile(driver.scratch.path() / "net.py.ran"));
  }

  void everyPageCanBeClicked() {
    WindowDriver driver;
    openStudy(driver);
    auto* tabs = driver.find<QTabBar>("Pages");
    for (int index = 0; index < tabs->count(); ++index) {
      QVERIFY(tabs->rect().contains(tabs->tabRect(index)));
      QTest::mouseClick(tabs, Qt::LeftButton, {}, tabs->tabRect(index).center());
      QVERIFY(driver.window.page() == static_cast<Page>(index));
    }
  }

  void formAndTextShareOneUndoStack() {
    WindowDriver driver;
    openStudy(driver);
    driver.click("Full graph: On");
    QVERIFY(contains(driver.studyText(), "  first:  # keep me\n    compile: {enabled: true, fullgraph: true}\n"));

    driver.typeAtEnd("  third: {precision: {autocast: bf16}}");
    QTRY_VERIFY(driver.workspace.study().find("third") != nullptr);
    QTest::keyClick(driver.find<QPlainTextEdit>("Study text"), Qt::Key_Left);  // the cursor selects its candidate
    QCOMPARE(driver.find<QComboBox>("Autocast")->currentText(), "bfloat16");

    driver.find<QAbstractButton>("Full graph: On")->setFocus();
    driver.press(Qt::Key_Z);
    QVERIFY(driver.workspace.study().find("third") == nullptr);
    driver.press(Qt::Key_Z);
    CHECK_TEXT(driver.studyText(), kStudy);
    QVERIFY(!driver.window.isWindowModified());
  }

  void aFindingShowsOnItsFieldAndLineAndOneClickFixesIt() {
    WindowDriver driver;
    openStudy(driver);
    driver.enter("Options", "{max_autotun: true}");
    const auto labels = driver.find<QWidget>("compile.options")->findChildren<QLabel*>();
    QVERIFY(std::ranges::any_of(labels,
                                [](QLabel* label) { return label->text().contains("Did you mean max_autotune?"); }));
    QCOMPARE(driver.find<QPlainTextEdit>("Study text")->extraSelections().value(0).cursor.blockNumber(), 4);

    driver.click("Rename to max_autotune");
    QVERIFY(driver.workspace.study().diagnostics.empty());
    QCOMPARE(driver.find<QLineEdit>("Options")->text(), "{max_autotune: true}");
  }

  void brokenTextIsKeptAndHoldsTheFormAndTheRun() {
    WindowDriver driver;
    openStudy(driver);
    driver.typeAtEnd("oops: [");
    QTRY_VERIFY(driver.shows("on hold until line"));
    QVERIFY(!driver.find<QAbstractButton>("Full graph: On")->isEnabled());
    driver.click("run");
    QVERIFY(!driver.workspace.run.isRunning() && driver.shows("Nothing can run"));
    QVERIFY(driver.studyText().ends_with("oops: ["));
  }

  void aStudySavesAndReopensWithItsCommentsAndLineEnds() {
    WindowDriver driver;
    const fs::path file = openStudy(driver, "# Mine\r\nmodel: net.py  # é\r\ncandidates:\r\n  first: {}\r\n");
    driver.press(Qt::Key_D);
    driver.click("Kernels: math");
    driver.click("Kernels: flash");
    driver.press(Qt::Key_S);
    CHECK_TEXT(readFile(file, 1000),
               "# Mine\r\nmodel: net.py  # é\r\ncandidates:\r\n  first: {}\r\n  first-2:\r\n    attention:\r\n      "
               "backends: [math, flash]\r\nbaseline: first\r\n");

    WindowDriver again;
    again.workspace.open(file.string());
    QCOMPARE(again.workspace.study().toValue(), driver.workspace.study().toValue());
  }

  void inductorOptionsAreCompletedInTheFormAndInTheText() {
    WindowDriver driver;
    openStudy(driver);
    auto* options = driver.find<QLineEdit>("Options");
    options->setFocus();
    typeAndComplete(options, "{shape_pad");
    QCOMPARE(options->text(), "{shape_padding: ");
    driver.typeAtEnd("  third: {compile: {options: {");
    typeAndComplete(driver.find<QPlainTextEdit>("Study text"), "epilogue_fu");
    QVERIFY(driver.studyText().ends_with("{options: {epilogue_fusion"));
  }

  void settingsAreCheckedForAGpuFromTheList() {
    WindowDriver driver;
    openStudy(driver);
    driver.click("Kernels: flash");
    QVERIFY(!driver.shows("flash attention cannot run"));
    choose(driver, "Check for", "For V100");
    QVERIFY(driver.shows("it needs compute capability 8.0"));
  }

  void aRecipeOpensAsTheBaselineAndIsUpdatedInPlace() {
    WindowDriver driver;
    const fs::path recipe = openStudy(driver, kRecipe);
    QVERIFY(driver.shows("silently ignores the compile section") && !isFile(driver.scratch.path() / "net.py.ran"));
    QVERIFY(!driver.workspace.study().find(driver.workspace.study().baseline)->settings.compiles());
    driver.workspace.select("compiled-layers");
    driver.press(Qt::Key_E);
    QVERIFY(driver.find<QPlainTextEdit>("Changes")->toPlainText().contains("+  enable_compile: true"));

    auto* write = driver.find<QAbstractButton>("Write 2 changes to study.yaml");
    writeFile(recipe, std::string(kRecipe) + "seed: 1\n");
    write->click();  // before the window can notice by itself
    QVERIFY(driver.shows("has changed on disk") && !contains(readFile(recipe, 1000), "enable_compile"));
    driver.click("Write 2 changes to study.yaml");
    QVERIFY(readFile(recipe, 1000).ends_with("# mine\n  enable_compile: true\ncompile:\n  enabled: false\nseed: 1\n"));
    QVERIFY(driver.workspace.job.diagnostics().empty() && !driver.find<QAbstractButton>("write")->isEnabled());
  }

  void anUnsupportedSettingHoldsTheExportUntilItIsWaived() {
    WindowDriver driver;
    openStudy(driver, "model: net.py\ncandidates: {first: {compile: {enabled: true, scope: layer}}}\n");
    driver.press(Qt::Key_E);
    choose(driver, "Target", "Hugging Face Trainer");
    QVERIFY(driver.shows("compile.scope cannot take effect") && !driver.find<QAbstractButton>("write")->isEnabled());
    driver.click("Go on without it");
    driver.click("Format: JSON");
    driver.click("Write config.json");
    QCOMPARE(yaml(readFile(driver.scratch.path() / "config.json", 1000)), yaml("torch_compile: true"));
  }

  void aJobFileIsCheckedAsItIsTypedAndMigratedWithOneClick() {
    WindowDriver driver;
    const fs::path file = openStudy(driver, "MODEL_ARGS:\r\n  --enable-cuda-graph: true\r\n");
    driver.click("Migrate");
    QVERIFY(driver.workspace.job.diagnostics().empty() && contains(readFile(file, 1000), "--enable-cuda-graph"));
    auto* editor = driver.find<QPlainTextEdit>("Job text");
    editor->moveCursor(QTextCursor::End);
    QTest::keyClicks(editor, "  --cuda-graph-modules: atn");
    QTRY_VERIFY(driver.shows("atn is not a module"));
    driver.click("Use attn");
    QCOMPARE(driver.workspace.selected()->settings[keys::cuda_graph::modules], yaml("[attn]"));
    driver.press(Qt::Key_S);
    CHECK_TEXT(readFile(file, 1000), "MODEL_ARGS:\r\n  --cuda-graph-impl: local\r\n  --cuda-graph-modules: attn");
    choose(driver, "Release", "Release 0.17");
    QVERIFY(driver.shows("arrived in release 0.18"));
  }

  void whatAJobsStudyLacksIsListedAsItIsTyped() {
    WindowDriver driver;
    openStudy(driver, "model_name_or_path: org/model\nuse_peft: true\nmax_length: 64\n");
    QTRY_VERIFY(driver.shows("TRL") && driver.shows("assumes or leaves out 2 values"));
    auto* editor = driver.find<QPlainTextEdit>("Job text");
    editor->moveCursor(QTextCursor::End);
    QTest::keyClicks(editor, "use_liger_kernel: true");
    QTRY_VERIFY(driver.shows("it lacks the job's use_liger_kernel") && driver.shows("tunebench tune -- trl sft"));
    QVERIFY(withholdsWinner(driver.workspace.study().conditions));
    driver.click("Show list");
    QTRY_VERIFY(driver.shows("per_device_train_batch_size: The file has none"));

    const fs::path launch = driver.scratch.write("a.yaml", "distributed_type: 'NO'\ndynamo_backend: EAGER");
    driver.workspace.withJob([&](JobDocument& job) { job.setAccelerateFile(launch); });
    QVERIFY(driver.workspace.study().find("job")->settings.compiles());
    driver.click("Accelerate file");
    QVERIFY(!driver.workspace.study().find("job")->settings.compiles());
  }

  void aMissingFileOrPythonIsExplainedInPlace() {
    WindowDriver driver("/nonexistent/python");
    driver.enter("Model to open", "absent.py");
    QVERIFY(driver.shows("absent.py does not exist") && driver.workspace.isEmpty());
    openStudy(driver);
    driver.click("run");
    QTRY_VERIFY(driver.shows("Cannot start /nonexistent/python") && driver.shows("TUNEBENCH_PYTHON"));
  }
};

}  // namespace tb::ui

QTEST_MAIN(tb::ui::EditingTest)
#include "editing_test.moc"
