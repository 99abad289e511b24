#include <QComboBox>
#include <QTreeWidget>

#include "tests/support/window_driver.h"

namespace tb::ui {

class ShardingPageTest : public QObject {
  Q_OBJECT

  std::unique_ptr<WindowDriver> driver_;

  const Value& setting(const char* key) const { return driver_->workspace.selected()->settings.valueAt(key); }
  QString cell(const char* table, int row, int column) const {
    const QTreeWidgetItem* item = driver_->find<QTreeWidget>(table)->topLevelItem(row);
    return item != nullptr ? item->text(column) : QString();
  }
  void typeRules(const QString& text) const {
    auto* editor = driver_->find<QPlainTextEdit>("Partition rules");
    editor->setFocus();
    editor->selectAll();
    QTest::keyClicks(editor, text);
  }

 private slots:
  /// The tests go on from one another, so that the model is loaded once.
  void initTestCase() {
    WindowDriver::setUpApplication();
    driver_ = std::make_unique<WindowDriver>();
    makeFolder(driver_->scratch.path() / "llama");
    driver_->scratch.write("llama/config.json", R"({"model_type": "llama", "architectures": ["LlamaForCausalLM"],
        "hidden_size": 4096, "intermediate_size": 14336, "num_hidden_layers": 32, "num_attention_heads": 32,
        "num_key_value_heads": 8, "vocab_size": 128256, "dtype": "bfloat16"})");
    QVERIFY(driver_->workspace.open(driver_->scratch.write(
        "study.yaml", "model: llama\nworkload: {batch_size: 1, sequence_length: 32}\ncandidates: {a: {}}\n")));
    driver_->press(Qt::Key_7);
    driver_->click("Load model");
    QTRY_VERIFY_WITH_TIMEOUT(driver_->shows("8.03B parameters"), WindowDriver::kPatienceMs);
    QVERIFY(driver_->shows("Fits: about") && driver_->shows("1 × 8 × 1 × 1 × 1 = 8"));
  }
  void cleanupTestCase() { driver_.reset(); }

  void theStepStartsAsTheStudysAndFollowsIt() {
    QVERIFY(driver_->shows("inference · batch 1 × 32") && driver_->shows("Planned for PyTorch's FSDP2"));
    driver_->enter("Sequence length", "64");
    QTRY_VERIFY(driver_->shows("inference · batch 1 × 64"));
    driver_->workspace.edit([](const Study&) {
      return std::vector{
          Edit::set({"workload"}, yaml("{task: training, batch_size: 16, accumulation: 2, optimizer: sgd}"))};
    });
    QTRY_VERIFY_WITH_TIMEOUT(driver_->shows("training · batch 32 × 2,048 · 2 micro-batches · sgd"),
                             WindowDriver::kPatienceMs);
    driver_->workspace.edit(
        [](const Study&) { return std::vector{Edit::set({"workload"}, yaml("{task: training}"))}; });
    QTRY_VERIFY_WITH_TIMEOUT(driver_->shows("training · batch 8 × 2,048\n"), WindowDriver::kPatienceMs);
  }

  void theFrameworkDecidesThePathsAndTheExports() {
    driver_->click("Show: Parameters");
    QCOMPARE(cell("Parameters", 0, 0), "model.embed_tokens.weight");
    driver_->click("Show: Export");
    QVERIFY(driver_->find<QPlainTextEdit>("Exported plan")->toPlainText().contains("axis_dims: [1, 8, 1, 1, 1]"));
    driver_->click("Show: Parameters");
    driver_->enter("Size of sp", "2");
    QTRY_VERIFY(driver_->shows("Planned for EasyDeL, since PyTorch cannot apply the axis sp."));
    QCOMPARE(cell("Parameters", 0, 0), "model/embed_tokens/embedding");
    driver_->enter("Size of sp", "1");
    QTRY_VERIFY(driver_->shows("Planned for PyTorch"));
    driver_->click("Show: Meshes");
  }

  void theMeshIsCheckedAsItIsTypedAndGoesToTheCandidate() {
    driver_->enter("Size of tp", "3");
    QTRY_VERIFY(driver_->shows("does not divide the 8 devices"));
    driver_->enter("Devices", "32");
    driver_->enter("Size of tp", "16");
    QTRY_VERIFY(driver_->shows("tp (16) does not divide the 8 key and value heads"));
    QCOMPARE(setting("sharding.axis_dims"), yaml("[1, -1, 1, 16, 1]"));
    auto* grid = driver_->find<QWidget>("Device grid");
    for (const Qt::Key key : {Qt::Key_Down, Qt::Key_Down, Qt::Key_Down, Qt::Key_Right}) QTest::keyClick(grid, key);
    QCOMPARE(grid->accessibleDescription(), "Device 25 · host 3 · fsdp[1] · tp[9]");
    driver_->enter("Devices", "many");
    QVERIFY(driver_->shows("Devices must be a whole number"));
    driver_->enter("Devices", "32");
  }

  void aRankedMeshCanBeUsedAndUndone() {
    driver_->enter("Memory", "30 GiB");
    driver_->enter("Size of tp", "1");
    driver_->enter("Size of fsdp", "1");
    driver_->enter("Size of dp", "-1");
    QTRY_VERIFY(driver_->shows("Does not fit: about") && driver_->shows("32 × 1 × 1 × 1 × 1 = 32"));
    const QString best = cell("Meshes", 0, 0);
    driver_->click("Use this mesh");
    QTRY_VERIFY(driver_->shows("Fits: about"));
    QCOMPARE(cell("Meshes", 0, 0), best + "  ·  in use");
    driver_->workspace.document.undo();
    QTRY_COMPARE(driver_->find<QLineEdit>("Size of dp")->text(), "-1");
    driver_->enter("Size of tp", "2");
  }

  void rulesAreAppliedAsTheyAreTyped() {
    for (int step = 0; step < 2; ++step) QTest::keyClick(driver_->find<QComboBox>("Framework"), Qt::Key_Down);
    QTRY_VERIFY(driver_->shows("Planned for EasyDeL."));
    driver_->click("Show: Rules");
    typeRules("- ['(.*)*!', []]");
    QTRY_VERIFY(driver_->shows("backtracks too much"));
    typeRules("- [q_proj");
    QTRY_VERIFY(driver_->shows("Line "));
    typeRules("- ['\\d/self_attn/q_proj', [tp]]");
    QTRY_VERIFY(driver_->shows("No rule matches"));
    driver_->click("Add a rule that replicates the rest");
    QTRY_COMPARE(cell("Parameters of each rule", 0, 1), "32");
    QCOMPARE(setting("sharding.rules"), yaml(R"([['\d/self_attn/q_proj', [tp]], ['.*', []]])"));
    driver_->click("Show: Parameters");
    driver_->enter("Filter parameters", "layers/3/self_attn/q");
    QCOMPARE(cell("Parameters", 0, 5), "2048 × 4096");
  }

  void ownRulesAreExportedAsPythonAndTheDefaultsAsAJob() {
    driver_->click("Show: Export");
    QVERIFY(driver_->shows("cannot come from a file"));
    driver_->click("Show Python");
    QVERIFY(driver_->find<QPlainTextEdit>("Exported plan")->toPlainText().contains("PartitionSpec('tp')"));
    driver_->click("Target: EasyDeL job");
    driver_->click("Show: Rules");
    driver_->click("Use the defaults");
    driver_->click("Show: Export");
    QTRY_VERIFY(driver_->find<QPlainTextEdit>("Exported plan")->toPlainText().contains("[16, 1, 1, 2, 1]"));
  }

  void thePlanFitsTheSmallestWindow() { QVERIFY(driver_->fitsSmallestWindow()); }
};

}  // namespace tb::ui

QTEST_MAIN(tb::ui::ShardingPageTest)
#include "sharding_page_test.moc"
