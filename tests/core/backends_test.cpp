#include "core/backends/backend.h"
#include "core/measure/findings/backend_findings.h"
#include "core/measure/findings/compile_findings.h"
#include "core/results/result_format.h"
#include "core/search/space.h"
#include "core/settings/rules/rules.h"
#include "core/targets/export.h"
#include "core/targets/job_study.h"
#include "tests/support/checks.h"

namespace tb {
namespace {

Capabilities machine(const char* packages, Words providers = {}) {
  Capabilities capabilities = Capabilities::builtIn();
  capabilities.packages = yaml(packages);
  capabilities.onnxProviders = std::move(providers);
  return capabilities;
}

Study studyOf(const std::string& settings, const Capabilities& capabilities, const std::string& workload) {
  return readStudy("model: some/model\nworkload: " + workload + "\ncandidates:\n  x: " + settings + "\n", "/",
                   capabilities);
}

/// "code/weight" for each.
std::string summaryOf(const Findings& findings) {
  Words parts;
  for (const Finding& finding : findings) parts.push_back(finding.code + "/" + std::string(nameOf(finding.weight)));
  return join(parts, " ");
}

Export exported(const char* settings, const char* target, const std::string& into = {}) {
  const Value written = yaml(settings);
  const ExportRequest chosen{readCanonicalSettings(written), statedKeys(written, {}, nullptr)};
  const Layout& layout = findTarget(target).layouts.front();
  const JobContext context{Capabilities::builtIn()};
  if (!into.empty()) return exportInto(chosen, findTarget(target), into, context);
  return exportNew(chosen, findTarget(target), {layout.name, layout.formats.front(), "some/model"}, context);
}

/// The moves that a search would offer a model of these traits, each of which must be valid from eager.
Words offered(const Study& study, const Capabilities& capabilities, bool onGpu, const char* traits, Goal goal = {}) {
  Words labels;
  for (const Axis& axis : searchSpace(study, {goal}, capabilities, onGpu)) {
    for (const Move& move : axis.moves) {
      Diagnostics found;
      readSettings(axis.apply({}, move).toValue(), {}, {capabilities, onGpu, study.conditions.training()}, found);
      if (!move.label.empty() && move.suits(Applied(Value::map({{"traits", yaml(traits)}}))))
        labels.push_back(found.empty() ? move.label : found.front().code);
    }
  }
  return labels;
}

}  // namespace

class BackendsTest : public QObject {
  Q_OBJECT

 private slots:
  void whatAMachineLacksIsAWarningAndThenUnavailable_data() {
    QTest::addColumn<QString>("settings");
    QTest::addColumn<QString>("packages");
    QTest::addColumn<QString>("device");
    QTest::addColumn<QString>("remedy");
    const auto row = [](const char* settings, const char* packages, const char* device, const char* remedy) {
      QTest::addRow("%s %s %s", settings, packages, device) << settings << packages << device << remedy;
    };
    const char* onnx = "{runtime: onnxruntime}";
    row(onnx, "{onnxruntime: null}", "cpu", "`pip install onnxruntime onnxscript`");
    row(onnx, "{onnxruntime: null}", "cuda", "`pip install onnxruntime-gpu onnxscript`");
    row(onnx, "{onnxruntime: '1', onnxscript: null}", "cpu", "`pip install onnxscript`");
    row(onnx, "{onnxruntime: '1'}", "cuda", "pip install onnxruntime-gpu`");
    row("{precision: {quantization: int8wo}}", "{torchao: null}", "cpu", "`pip install torchao`");
    row("{precision: {quantization: fp8dq}}", "{torchao: '1'}", "cpu", "Run on a GPU");
    row("{precision: {quantization: int3}}", "{torchao: '1'}", "cpu", "int8wo");
    row("{compile: {enabled: true, backend: TensorRT}}", "{torch_tensorrt: null}", "cuda", "install torch-tensorrt`");
    row("{compile: {enabled: true, backend: tensorrt}}", "{torch_tensorrt: '1'}", "cpu", "Run on a GPU");
    row("{compile: {enabled: true, backend: tvm}}", "{tvm: null}", "cpu", "`pip install apache-tvm`");
    row("{attention: {implementation: flash_attention_2}}", "{flash_attn: null}", "cuda", "install flash-attn");
  }
  void whatAMachineLacksIsAWarningAndThenUnavailable() {
    QFETCH(QString, settings);
    QFETCH(QString, packages);
    QFETCH(QString, device);
    QFETCH(QString, remedy);
    const Capabilities capabilities = machine(qPrintable(packages), {"cpu"});
    const Study study = studyOf(settings.toStdString(), capabilities, "{device: " + device.toStdString() + "}");
    QCOMPARE(study.diagnostics.size(), 1U);
    QVERIFY(!hasErrors(study.diagnostics));
    const auto [status, findings] = screen(study.candidates.front(), {capabilities, device == "cuda"});
    QVERIFY(status == Status::Unavailable);
    QVERIFY2(contains(findings.front().fix, remedy.toStdString()), findings.front().fix.c_str());
  }

  void aPackageThatWasNotLookedForIsNotMissing() {
    QVERIFY(studyOf("{runtime: onnxruntime}", Capabilities::builtIn(), "{}").diagnostics.empty());
  }

  void aModelFileMayRegisterABackend() {
    const Scratch scratch;
    scratch.write("net.py", "@torch._dynamo.register_backend\ndef mine(graph, inputs): ...\n");
    const auto errors = [&](const std::string& backend) {
      const std::string text = "model: net.py\ncandidates: {x: {compile: {enabled: true, backend: " + backend + "}}}";
      return hasErrors(readStudy(text, scratch.path(), Capabilities::builtIn()).diagnostics);
    };
    QVERIFY(!errors("mine") && errors("yours"));
  }

  void evidenceDecidesWhetherASettingTookEffect_data() {
    QTest::addColumn<QString>("settings");
    QTest::addColumn<QString>("applied");
    QTest::addColumn<QString>("findings");
    const auto row = [](const char* settings, const char* applied, const char* findings) {
      QTest::addRow("%s %s", settings, applied) << settings << applied << findings;
    };
    const char* lost = "setting_not_applied/fallback";
    const char* onnx = "{runtime: onnxruntime}";
    row(onnx, "{onnx_providers: {cuda: 90, cpu: 4}}", "");
    row(onnx, "{onnx_providers: {cuda: null, cpu: null}}", "");
    row(onnx, "{onnx_providers: {cuda: 4, cpu: 90}}", "partly_applied/note");
    row(onnx, "{onnx_providers: {cpu: 94}}", lost);
    row("{onnxruntime: {provider: tensorrt}}", "{onnx_providers: {tensorrt: 0, cuda: 94, cpu: 0}}", lost);
    row("{}", "{tensorrt_engines: 2}", "");
    row("{}", "{tensorrt_engines: 0}", lost);
    row("{}", "{quantized_layers: 3, linear_layers: 4}", "lossy/note");
    row("{}", "{quantized_layers: 0, linear_layers: 4}", lost);
    row("{}", "{quantized_layers: null}", "setting_unconfirmed/fallback");
    row("{attention: {implementation: eager}}", "{attention_implementations: []}", "");
    row("{attention: {implementation: eager}}", "{attention_implementations: [sdpa]}", lost);
    row("{attention: {implementation: flex_attention}}", "{attention_implementations: [flex_attention, sdpa]}", "");
    row("{attention: {implementation: sdpa}}", "{attention_implementations: []}", lost);
    row("{}", "{channels_last_convolutions: 0, convolutions: 2}", lost);
    row("{}", "{recomputed_modules: 0}", lost);
    row("{training: {optimizer: fused}}", "{optimizer: fused, update_error: 1.0e-7}", "");
    row("{training: {optimizer: compiled}}", "{optimizer: for_loop, update_error: null}", lost);
    row("{training: {optimizer: fused}}", "{optimizer: fused, update_error: 0.5}", "update_mismatch/failure");
  }
  void evidenceDecidesWhetherASettingTookEffect() {
    QFETCH(QString, settings);
    QFETCH(QString, applied);
    RunResult result;
    CandidateResult& candidate = result.candidates.emplace_back();
    candidate.settings = readCanonicalSettings(yaml(settings.toStdString()));
    candidate.applied = Applied(yaml(applied.toStdString()));
    QTEST(QString::fromStdString(summaryOf(judgeApplied(candidate.settings, candidate.applied, true))), "findings");
    const CandidateResult stored = resultFromValue(toValue(result)).candidates.front();
    QCOMPARE(requestedAgainstRan(stored).size(), requestedAgainstRan({}).size() + 1);
  }

  void theSearchOffersWhatCouldHelpAndNothingLossyUnasked() {
    const Capabilities full =
        machine("{torchao: '1', flash_attn: '1', torch_tensorrt: '1'}", {"tensorrt", "cuda", "cpu"});
    const Study inference = studyOf("{}", full, "{}");
    const Study training = studyOf("{}", full, "{task: training}");
    CHECK_TEXT(join(offered(inference, machine("{}"), false, "[layers, transformers]"), " "),
               "bf16 bf16-weights math compiled torchscript aoti compiled-layers autotuned");
    CHECK_TEXT(join(offered(training, full, false, "[layers, convolutions]"), " "),
               "bf16 math channels-last fused-adamw compiled compiled-layers autotuned");
    QVERIFY(contains(offered(training, full, false, "[layers]", Goal::Memory), "checkpointed"));
    const Words onGpu = offered(inference, full, true, "[transformers]");
    for (const char* label : {"flash-attn", "flex", "onnx", "onnx-tensorrt", "tensorrt"})
      QVERIFY2(contains(onGpu, label), label);
    QVERIFY(!contains(join(onGpu, " "), "int8"));
    CHECK_TEXT(offered(studyOf("{precision: {quantization: int8dq}}", full, "{}"), full, false, "[]").back(), "int8dq");
  }

  void aituneTakesEachBackendThatItHas() {
    const std::pair<const char*, const char*> cases[] = {
        {"{runtime: onnxruntime, onnxruntime: {provider: tensorrt}}",
         "{type: ONNXRuntimeBackend, config: {execution_provider: tensorrt}}"},
        {"{compile: {enabled: true}, precision: {quantization: int8wo}}",
         "{type: TorchAOBackend, config: {quantization: int8wo, mode: default}}"},
        {"{compile: {enabled: true, backend: tensorrt, options: {min_block_size: 1}}, precision: {autocast: float16}}",
         "{type: TorchTensorRTJitBackend, config: {compile_config: {min_block_size: 1}, autocast_enabled: true, "
         "autocast_dtype: torch.float16}}"}};
    for (const auto& [settings, file] : cases) {
      for (const char* earlier : {"", "type: TorchInductorJitBackend\nconfig: {options: {freezing: true}}\n"}) {
        const Export made = exported(settings, "aitune", earlier);
        QCOMPARE(made.file.root, yaml(file));
        QCOMPARE(made.file.reading.settings.toValue(), yaml(settings));
        QVERIFY(made.unsupported().empty());
        const Study study = readStudy(studyTextFor(made.file, "some/model"), "/", Capabilities::builtIn());
        QVERIFY(study.diagnostics.empty() && study.find("eager") != nullptr);
      }
    }
  }

  void whatATargetCannotExpressIsNamed() {
    const auto lost = [](const char* settings, const char* target, const char* into = "") {
      return join(exported(settings, target, into).unsupported(), " ");
    };
    CHECK_TEXT(lost("precision: {quantization: int8wo}", "aitune"), "precision.quantization");
    CHECK_TEXT(lost("{runtime: onnxruntime, onnxruntime: {provider: cpu}}", "aitune"), "onnxruntime.provider");
    CHECK_TEXT(lost("runtime: onnxruntime", "aitune", "{\"autocast_enabled\": false}"), "runtime");
    CHECK_TEXT(lost("{runtime: onnxruntime, onnxruntime: {provider: cpu}}", "python"), "runtime onnxruntime.provider");
    CHECK_TEXT(lost("training: {optimizer: compiled}", "transformers"), "training.optimizer");
    CHECK_TEXT(lost("training: {optimizer: fused}", "transformers", "optim: adafactor\n"), "training.optimizer");
    for (const char* target : {"automodel", "megatron", "easydel", "torch", "aitune"}) {
      CHECK_TEXT(lost("{memory_format: channels_last, training: {optimizer: fused}}", target),
                 "memory_format training.optimizer");
    }
  }

  void theTrainersOptimizerAndCheckpointingAreReadAndWritten() {
    const char* both = "training: {optimizer: fused, activation_checkpointing: true}";
    CHECK_TEXT(exported(both, "transformers", "optim: adamw_torch  # mine\n").text,
               "optim: adamw_torch_fused  # mine\ngradient_checkpointing: true\n");
    CHECK_TEXT(exported(both, "transformers", "activation_checkpointing: false\n").text,
               "activation_checkpointing: true\n");
    CHECK_TEXT(exported("training: {optimizer: null}", "transformers", "bf16: false\n").text,
               "bf16: false\noptim: adamw_torch\n");
    const JobFile job = readJob("train.py --output_dir x --gradient_checkpointing", nullptr, {Capabilities::builtIn()});
    QCOMPARE(job.reading.settings.toValue(), yaml(both));
  }
};

}  // namespace tb

QTEST_GUILESS_MAIN(tb::BackendsTest)
#include "backends_test.moc"
