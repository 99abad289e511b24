#include "core/settings/reference.h"
#include "core/settings/study_edits.h"
#include "core/targets/export.h"
#include "tests/support/checks.h"

namespace tb {
namespace {

Study read(const std::string& text) {
  return readStudy(text, "/", Capabilities::builtIn());
}

std::string studyWith(const std::string& settings) {
  return "model: some/model\nworkload: {task: training, device: cpu}\ncandidates:\n  eager: {}\n  x: " + settings +
         "\n";
}

Reading validate(const std::string& text) {
  return readJob(text, &findTarget("tunebench"), {Capabilities::builtIn(), "/"}).reading;
}

}  // namespace

class SettingsTest : public QObject {
  Q_OBJECT

 private slots:
  void readsLenientlyAndWritesOneForm() {
    const Reading validation = validate(
        "Precision: {autocast: BF16, tf32: 'no'}\nCOMPILE: {enabled: yes, mode: Max_Autotune, "
        "recompile-limit: '16', dynamic: None, backend: Inductor}\nattention: {backends: 'Flash, math'}");
    QVERIFY(validation.diagnostics.empty());
    CHECK_TEXT(
        toJsonLine(validation.normalized),
        R"({"version": 1, "compile": {"enabled": true, "mode": "max-autotune", "recompile_limit": 16}, )"
        R"("attention": {"backends": ["flash", "math"]}, "precision": {"autocast": "bfloat16", "tf32": false}})");
  }

  void eachFindingHasItsLineAndAFixThatWorks_data() {
    QTest::addColumn<QString>("settings");
    QTest::addColumn<QString>("code");
    QTest::addColumn<bool>("isError");
    const auto row = [](const char* settings, const char* code, bool isError) {
      QTest::newRow(settings) << settings << code << isError;
    };
    row("{complie: {enabled: true}}", "unknown_key", true);
    row("{autocast: bf16}", "unknown_key", true);
    row("{compile: true}", "wrong_type", true);
    row("{compile: {enabled: true, Enabled: true}}", "duplicate_key", true);
    row("{compile: {enabled: true, recompile_limit: -1}}", "wrong_type", true);
    row("{precision: {autocast: bflaot16}}", "unknown_value", true);
    row("{attention: {backends: [flsh, math]}}", "unknown_value", true);
    row("{compile: {enabled: true, backend: inducter}}", "unknown_backend", true);
    row("{Compile: {enabled: true, Mode: lit}}", "unknown_mode", true);
    row("{compile: {enabled: true, mode: lite, options: {shape_padding: false}}}", "mode_and_options", true);
    row("{compile: {enabled: true, options: {max_autotun: true}}}", "unknown_option", true);
    row("{compile: {enabled: true, options: {cpp: {threads: 2}}}}", "unknown_option", true);
    row("{compile: {enabled: true, options: {max_autotune: 1}}}", "option_wrong_type", true);
    row("{precision: {weights: float16, grad_scaler: true}}", "scaler_with_float16_weights", true);
    row("{torch_config: {os.system: x}}", "unknown_flag", true);
    row("{compile: {fullgraph: true}}", "compile_disabled", false);
    row("{compile: {enabled: true, backend: eager, mode: lite}}", "ignored_by_backend", false);
    row("{compile: {enabled: true, mode: max-autotune}}", "needs_gpu", false);
    row("{attention: {backends: [cudnn]}}", "needs_gpu", false);
    row("{attention: {backends: [math], implementation: eager}}", "attention_not_sdpa", false);
    row("{precision: {autocast: fp16}}", "float16_without_scaler", false);
    row("{precision: {quantization: int8}}", "not_supported", false);
    row("{cuda_graph: {modules: [attn]}}", "cuda_graph_disabled", false);
  }
  void eachFindingHasItsLineAndAFixThatWorks() {
    QFETCH(QString, settings);
    const std::string text = studyWith(settings.toStdString());
    const Study study = read(text);
    QCOMPARE(study.diagnostics.size(), 1U);
    const Diagnostic& found = study.diagnostics.front();
    QTEST(QString::fromStdString(found.code), "code");
    QTEST(found.severity == Severity::Error, "isError");
    QCOMPARE(found.span.line, 5);
    QVERIFY(!study.blocker && study.find("eager")->diagnostics.empty());
    QVERIFY(found.fix);
    QVERIFY(read(applyEdits(text, found.fix->edits)).diagnostics.empty());
  }

  void cudaGraphsWarnOfDynamicShapes() {
    const Diagnostics found = validate("compile: {enabled: true, mode: reduce-overhead, dynamic: true}").diagnostics;
    QCOMPARE(found.size(), 1U);
    CHECK_TEXT(found.front().code, "cuda_graphs_with_dynamic_shapes");
    QVERIFY((found.front().related == std::vector<Path>{{"compile", "mode"}}));
  }

  void anErrorOutsideTheCandidatesBlocksTheStudy() {
    CHECK_TEXT(read("candidates: {a: {}}").blocker->code, "no_model");
    CHECK_TEXT(read("model: absent.py").blocker->code, "model_not_found");
    CHECK_TEXT(read("model: m\nbaseline: nobody").blocker->code, "unknown_baseline");
    CHECK_TEXT(read("model: m\nversion: 2").blocker->code, "unsupported_version");
    CHECK_TEXT(read("model: m\ntrust_remote_code: true").blocker->code, "unknown_key");
    CHECK_TEXT(read("model: m\nworkload: {ranks: 2}").blocker->code, "not_supported");
  }

  void defaultCandidatesAreWrittenOutWhenOneChanges() {
    const std::string text = "model: m  # mine\n";
    const Study before = read(text);
    const Study after = read(
        applyEdits(text, editSetting(before, "compiled", *findField(settingsFields(), "compile.fullgraph"), true)));
    QCOMPARE(after.candidates.size(), before.candidates.size());
    QVERIFY(after.find("compiled")->settings.compiles() &&
            after.find("compiled")->settings["compile.fullgraph"].isTrue());
    QVERIFY(read(newStudyText("m", true)).diagnostics.empty());
  }

  void theBaselineFollowsItsCandidate() {
    const std::string text = studyWith("{}") + "baseline: eager\n";
    CHECK_TEXT(read(applyEdits(text, renameCandidate(read(text), "eager", "no"))).baseline, "no");
    CHECK_TEXT(read(applyEdits(text, removeCandidate(read(text), "eager"))).baseline, "x");
    CHECK_TEXT(errorCode([&] { applyEdits(text, renameCandidate(read(text), "eager", "x")); }), "duplicate_key");
  }

  void savingElsewhereKeepsTheModelAndNamesTheBaseline() {
    const Scratch scratch;
    scratch.write("net.py", "");
    const std::string text = "model: net.py:make\ncandidates: {z: {}, a: {}}\n";
    const Study study = readStudy(text, scratch.path(), Capabilities::builtIn());
    const Study moved = read(applyEdits(text, prepareForSaving(study, "/")));
    QVERIFY(moved.model == study.model);
    CHECK_TEXT(moved.root["baseline"].text(), "z");
  }

  void anExportReadsBackTheSameWhateverItsName() {
    const Settings settings = read(studyWith("{compile: {enabled: true, options: {cpp.threads: 2}}, torch_config: "
                                             "{torch.a.config.b: 'off', torch.a.config.c: 1e-5}}"))
                                  .find("x")
                                  ->settings;
    const Target& target = findTarget("tunebench");
    for (const FileFormat format : {FileFormat::Yaml, FileFormat::Json}) {
      const Chosen chosen{settings, {}, provenanceOf("x\nruntime: aoti\n#", settings, nullptr)};
      QVERIFY(validate(exportNew(chosen, target, {"settings", format, ""}, {Capabilities::builtIn()}).text).settings ==
              settings);
    }
  }

  void theReferencePageIsCurrent() {
    const fs::path page = fs::path(environmentVariable("TUNEBENCH_SOURCE")) / "docs" / "settings.md";
    QVERIFY2(readFile(page, 1 << 20) == settingsReference(), "Run: build/bin/tunebench settings > docs/settings.md");
  }
};

}  // namespace tb

QTEST_GUILESS_MAIN(tb::SettingsTest)
#include "settings_test.moc"
