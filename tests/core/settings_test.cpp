#include "core/settings/rules/rules.h"
#include "core/settings/schema/completion.h"
#include "core/settings/schema/reference.h"
#include "core/settings/study/study_edits.h"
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

JobReading validate(const std::string& text) {
  return readJob(text, &findTarget("tunebench"), {Capabilities::builtIn(), "/"}).reading;
}

}  // namespace

class SettingsTest : public QObject {
  Q_OBJECT

 private slots:
  void readsLenientlyAndWritesOneForm() {
    const JobReading validation = validate(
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
    row("{runtime: aoti}", "runtime_in_training", true);
    row("{cuda_graph: {inference_scope: block}}", "inference_scope_vs_impl", true);
    row("{runtime: onnxruntime}", "runtime_in_training", true);
    row("{precision: {quantization: int8wo}}", "quantization_in_training", true);
    row("{training: {optimizer: fuzed}}", "unknown_value", true);
    row("{onnxruntime: {provider: cpu}}", "onnxruntime_disabled", false);
    row("{attention: {implementation: flex_attention}}", "no_attention_kernel", false);
    row("{cuda_graph: {impl: full_iteration}}", "needs_gpu", false);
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

  void rulesKnowTheGpuAndTheModel_data() {
    QTest::addColumn<QString>("settings");
    QTest::addColumn<int>("capability");
    QTest::addColumn<QString>("model");
    QTest::addColumn<QString>("code");
    const auto row = [](const std::string& settings, int capability, const char* model, const char* code) {
      QTest::addRow("%s %d %s", replaced(settings, '\n', ' ').c_str(), capability, model)
          << settings.c_str() << capability << model << code;
    };
    const auto kernels = [](const std::string& names) {
      return "attention: {backends: [" + names + "]}\nprecision: {autocast: bf16}";
    };
    row(kernels("flash"), 90, "{head: 64}", "");
    row(kernels("flash"), 90, "{head: 64, masked: true}", "no_attention_kernel");
    row(kernels("flash, math"), 90, "{head: 320}", "attention_kernel_skipped");
    row(kernels("flash"), 86, "{head: 224}", "no_attention_kernel");
    row(kernels("flash"), 80, "{head: 224}", "");
    row(kernels("efficient"), 80, "{head: 20}", "no_attention_kernel");
    row(kernels("cudnn"), 90, "{head: 64, dropout: 0.1}", "no_attention_kernel");
    row(kernels("cudnn"), 90, "{head: 64, dropout: 0.125}", "");
    row("attention: {backends: [flash]}", 90, "{head: 64}", "no_attention_kernel");
    row("precision: {tf32: true}", 75, "{}", "needs_newer_gpu");
    row("cuda_graph: {impl: local}", 90, "{varies: true}", "cuda_graphs_with_dynamic_shapes");
    row("cuda_graph: {impl: local, modules: [attn, moe]}", 90, "{experts: 0}", "moe_module_on_dense");
    row("cuda_graph: {impl: full_iteration, modules: [attn]}", 90, "{}", "modules_with_full_iteration");
    row("cuda_graph: {impl: local}\ncompile: {enabled: true, mode: max-autotune}", 90, "{}", "two_graph_captures");
    row("cuda_graph: {impl: local}\ntraining: {activation_checkpointing: true}", 90, "{}",
        "checkpointing_with_layer_graphs");
    row("compile: {enabled: true, backend: tensorrt}", 90, "{}", "backend_in_training");
    row("compile: {enabled: true, backend: tensorrt, mode: lite}", 90, "{infers: true}", "ignored_by_backend");
    row("attention: {implementation: flex_attention}", 90, "{head: 64, dropout: 0.1}", "no_attention_kernel");
    row("precision: {quantization: fp8dq}", 86, "{infers: true}", "needs_newer_gpu");
    row("precision: {quantization: fp8dq}", 89, "{infers: true}", "");
    row("precision: {quantization: int4wo}", 90, "{infers: true}", "quantization_needs_bfloat16");
    row("runtime: onnxruntime\nprecision: {quantization: int8wo}", 90, "{infers: true}", "not_for_runtime");
    row("runtime: onnxruntime\ncuda_graph: {impl: local}", 90, "{infers: true}", "not_for_runtime");
    row("training: {optimizer: fused}", 90, "{infers: true}", "only_in_training");
    row("cuda_graph: {impl: local}", 90, "{exported: true}", "not_for_exported_model");
    row("cuda_graph: {impl: full_iteration}\nprecision: {tf32: true}", 90, "{exported: true}", "");
  }
  void rulesKnowTheGpuAndTheModel() {
    QFETCH(QString, settings);
    QFETCH(int, capability);
    QFETCH(QString, model);
    const Value facts = yaml(model.toStdString());
    RuleContext context{Capabilities::builtIn(), true, !facts["infers"].isTrue(), Gpu{"GPU", capability}};
    const std::int64_t head = facts["head"].integer().value_or(0);
    context.model.attention = {{head, head, facts["dropout"].number().value_or(0), facts["masked"].isTrue()}};
    context.model.dtype = "float32";
    context.model.experts = facts["experts"].integer();
    context.model.shapesVary = facts["varies"].isTrue();
    context.exportedModel = facts["exported"].isTrue();
    const auto check = [&](const std::string& text) {
      Diagnostics found;
      readSettings(yaml(text), {}, context, found);
      return found;
    };
    const Diagnostics found = check(settings.toStdString());
    QTEST(QString::fromStdString(found.empty() ? "" : found.front().code), "code");
    if (!found.empty()) QVERIFY(!hasErrors(check(applyEdits(settings.toStdString(), found.front().fix->edits))));
  }

  void completesWhereTheCursorIs() {
    const auto first = [](const char* text, bool ours = true) {
      const Words words = completionsAfter(text, Capabilities::builtIn(), ours).words;
      return words.empty() ? "" : words.front();
    };
    CHECK_TEXT(first("compile:\n  options:  # mine\n    freezing: true\n    cudagraph_or"),
               "triton.cudagraph_or_error");
    CHECK_TEXT(first("{\"config\": {\"options\": {\"a\": 1, \"shape_p", false), "shape_padding");
    CHECK_TEXT(first("compile: {options: {a: 1}, mode: red"), "reduce-overhead");
    CHECK_TEXT(first("precision:\n  auto"), "autocast");
    CHECK_TEXT(first("precision:\n  auto", false), "");
    CHECK_TEXT(first("compile:\n  options:\n    freezing: tr"), "");
  }

  void anErrorOutsideTheCandidatesBlocksTheStudy() {
    CHECK_TEXT(read("candidates: {a: {}}").blocker->code, "no_model");
    CHECK_TEXT(read("model: absent.py").blocker->code, "model_not_found");
    CHECK_TEXT(read("model: m\nbaseline: nobody").blocker->code, "unknown_baseline");
    CHECK_TEXT(read("model: m\nversion: 2").blocker->code, "unsupported_version");
    CHECK_TEXT(read("model: m\ntrust_remote_code: true").blocker->code, "unknown_key");
    CHECK_TEXT(read("model: m\nworkload: {ranks: 5000}").blocker->code, "too_large");
  }

  void defaultCandidatesAreWrittenOutWhenOneChanges() {
    const std::string text = "model: m  # mine\n";
    const Study before = read(text);
    const Study after = read(
        applyEdits(text, editSetting(before, "compiled", *findField(settingsFields(), "compile.fullgraph"), true)));
    QCOMPARE(after.candidates.size(), before.candidates.size());
    QVERIFY(after.find("compiled")->settings.compiles() &&
            after.find("compiled")->settings.get(keys::compile::fullgraph));
    QVERIFY(read(newStudyText(ModelSource::resolve("m", "/"), "/", true)).diagnostics.empty());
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
      const ExportRequest chosen{settings, {}, provenanceOf("x\nruntime: aoti\n#", settings, nullptr)};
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
