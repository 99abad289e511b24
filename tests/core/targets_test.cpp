#include <fstream>

#include <rapidcheck.h>

#include "core/document/diff.h"
#include "core/document/yaml.h"
#include "core/settings/rules/rules.h"
#include "core/targets/export.h"
#include "core/targets/job_study.h"
#include "tests/support/checks.h"

namespace tb {
namespace {

using Fate = Outcome::Status;

JobContext contextFor(const char* target, std::string_view version = {}) {
  return {Capabilities::builtIn(), "/", {}, findTarget(target).findRelease(version)};
}

JobFile read(const std::string& text, const char* target, std::string_view version = {}) {
  return readJob(text, &findTarget(target), contextFor(target, version));
}

std::string codesOf(const JobFile& file) {
  Words codes;
  for (const Diagnostic& found : file.reading.diagnostics) codes.push_back(found.code);
  return join(codes, " ");
}

ExportRequest chosen(std::string_view settings) {
  const Value written = yaml(settings);
  return {readCanonicalSettings(written), statedKeys(written, {}, nullptr)};
}

Export into(const std::string& text, std::string_view settings, std::string_view version = {}) {
  const Target& target = detectTarget(text);
  return exportInto(chosen(settings), target, text, contextFor(target.name.c_str(), version));
}

std::string sample(const char* name) {
  return readFile(fs::path(environmentVariable("TUNEBENCH_SOURCE")) / "tests/data/jobs" / name, 1 << 16);
}

std::vector<Value> vectors(const std::string& name) {
  std::ifstream file(fs::path(environmentVariable("TUNEBENCH_SOURCE")) / "tests/data/vectors" / (name + ".jsonl"));
  std::vector<Value> cases;
  for (std::string line; std::getline(file, line);) cases.push_back(parseJson(line).value());
  return cases;
}

/// Valid settings, each key chosen from values that are awkward for some reader.
Settings anySettings() {
  static const Value kChoices = yaml(sample("choices.yaml"));
  Settings settings;
  for (const auto& [key, values] : kChoices.entries()) {
    const Settings before = settings;
    if (*rc::gen::resize(100, rc::gen::inRange(0, key == "compile.enabled" ? 4 : 9)) > 2) continue;
    settings.setAt(key, *rc::gen::elementOf(values.items()));
    Diagnostics found;
    readSettings(settings.toValue(), {}, {Capabilities::builtIn()}, found);
    if (hasErrors(found)) settings = before;
  }
  return settings;
}

/// Whether every setting is accounted for, and each that was written is in force.
void checkAccount(const Export& made, const Settings& settings, const Settings& inForce) {
  for (const Field& field : settingsFields()) {
    const auto said = std::ranges::find(made.outcomes, field.key, &Outcome::key);
    RC_LOG() << field.key << "\n";
    RC_ASSERT(said != made.outcomes.end() || !settings.isChangedAt(field.key));
    if (said == made.outcomes.end() || said->status == Fate::Written)
      RC_ASSERT(inForce.valueAt(field.key) == settings.valueAt(field.key));
    if (said != made.outcomes.end() && said->status != Fate::Written) RC_ASSERT(!said->detail.empty());
  }
}

}  // namespace

class TargetsTest : public QObject {
  Q_OBJECT

 private slots:
  void givesEachFrameworksOwnVerdict_data() {
    QTest::addColumn<QString>("name");
    for (const char* name : {"megatron", "automodel", "aitune", "easydel", "torch_compile"})
      QTest::newRow(name) << name;
  }
  void givesEachFrameworksOwnVerdict() {
    QFETCH(QString, name);
    const std::string target = name == "torch_compile" ? "torch" : name.toStdString();
    const std::vector<Value> cases = vectors(name.toStdString());
    QVERIFY(cases.size() >= 40);
    for (const Value& expected : cases) {
      Value input = expected["input"];
      JobContext context = contextFor(target.c_str());
      context.assumptions.devices = input["device_count"].integer();
      input.erasePath({"device_count"});
      if (target == "automodel") input.setPath({"distributed", "strategy"}, "ddp");
      for (const std::string& text : {toJson(input), toYaml(input)}) {
        const JobFile file = readJob(text, &findTarget(target), context);
        const Diagnostic* error = firstError(file.reading.diagnostics);
        const std::string id = expected["id"].text() + " ";
        CHECK_TEXT(id + (error != nullptr ? error->code : ""), id + expected["reason"].text());
        if (error == nullptr) QCOMPARE(file.reading.normalized, expected["normalized"]);
        const bool warns = contains(codesOf(file), target == "megatron" ? "deprecated" : "ignored_by_backend");
        if (error == nullptr && expected["warns"].isFlag()) QVERIFY2(warns == expected["warns"].isTrue(), id.c_str());
        for (const Diagnostic& found : file.reading.diagnostics) {
          QVERIFY2(found.span.line > 0 && found.message.size() > 15, id.c_str());
          if (found.fix) QVERIFY2(applyEdits(text, found.fix->edits, file.dialect) != text, (id + found.code).c_str());
        }
      }
    }
  }

  void migratingKeepsWhatEveryVectorMeans() {
    int migrated = 0;
    for (const Value& expected : vectors("megatron")) {
      if (!expected["warns"].isTrue()) continue;
      Words applied;
      const JobFile file =
          read(applySafeFixes(toYaml(expected["input"]), findTarget("megatron"), contextFor("megatron"), applied),
               "megatron");
      QVERIFY2(!contains(codesOf(file), "deprecated"), expected["id"].text().c_str());
      QCOMPARE(file.reading.normalized, expected["normalized"]);
      ++migrated;
    }
    QVERIFY(migrated > 30);
  }

  void findsTrapsBeyondTheVectors_data() {
    QTest::addColumn<QString>("target");
    QTest::addColumn<QString>("text");
    QTest::addColumn<QString>("code");
    const auto row = [](const char* target, const char* text, const char* code) {
      QTest::newRow(replaced(text, '\n', ' ').c_str()) << target << text << code;
    };
    row("automodel", "recipe: X\ncompile: {enabled: true}", "compile_ignored");
    row("automodel", "distributed: {pp_size: 2, enable_compile: true}", "compile_ignored");
    row("automodel", "distributed: {strategy: ddp, enable_compile: true}", "enable_compile_needs_fsdp2");
    row("automodel", "recipe_args: {}\ncompile: {enabled: 'no'}", "text_is_true");
    row("automodel", "recipe_args: {}\ncompile: {enabled: true, recompile_limit: 300}", "unknown_key");
    row("automodel", "recipe_args: {}\nCompile: {enabled: true}", "unknown_key");
    row("automodel", "sdpa_method: [flash]", "unknown_sdpa_method");
    row("automodel", "model: {backend: {cuda_graph: {modules: [attn, te_dpa]}}}", "attn_with_te_dpa");
    row("automodel", "model: {backend: {compile_attn: true}}", "compile_attn_needs_backend");
    row("automodel", "--distributed.strategy ddp --compile.enabled --compile.dynamic null",
        "eager_fallback_dynamic_not_bool");
    row("megatron", "cuda_graph_imp: local", "unknown_field");
    row("megatron", "cuda_graph_impl: local\nnum_moe_experts: 8", "dropless_experts_captured");
    row("megatron", "MODEL_ARGS: {--cuda-graph-modules: [attn, mlp]}", "unknown_module");
    row("megatron", "MODEL_ARGS: {--cuda_graph_impl: local}", "bad_flag_syntax");
    row("megatron", "MODEL_ARGS: {--use-flash-attn: false}", "false_is_a_word");
    row("megatron", "MODEL_ARGS: {--rl-training-cuda-graphs: true, --perform-rl-step: true}", "rl_needs_graphs");
    row("megatron", "--cuda-graph-impl full_iteration --lr 1", "nan_check_on");
    row("megatron", "model: {cuda_graph_impl: transformer_engine}", "rng_tracker_off");
    row("megatron", "train.py model.cuda_graph_impl=local model.use_te_rng_tracker=true", "bridge_local_training");
    row("aitune", "{\"autocast_enabled\": true, \"autocast_dtype\": \"bf16\"}", "unknown_dtype");
    row("aitune", "type: TorchInductorJitBackend\nconfig: {options: {max_autotun: true}}", "unknown_option");
    row("easydel", "model: {name_or_path: a/b}", "default_mesh");
    row("easydel", "model: {name_or_path: a/b}\nsharding: {axis_dims: [1, -1, 1, 1, 1], partition_rules: []}",
        "partition_rules_in_file");
    row("easydel", "model: {name_or_path: a/b}\nsharding: {axis_dims: [1, -1, 1, 1, 1]}\nloader: {dtype: bflot16}",
        "unknown_dtype");
    row("transformers", "learning_rate: 1e-4", "number_is_text");
    row("transformers", "output_dir: x\neval_strategy: no", "word_is_flag");
    row("transformers", "torch_compile: false\ntorch_compile_mode: lite", "compile_implied");
    row("transformers", "torch_compile_mode: max_autotune", "unknown_mode");
    row("transformers", "--output_dir x --bf16 --fp16 True", "fp16_and_bf16");
    row("torch", "mode: None", "unknown_mode");
    row("torch", "mode: lite\noptions: {use_dce: true}", "mode_and_options");
    row("torch", "fullgraph: 'false'", "text_is_true");
  }
  void findsTrapsBeyondTheVectors() {
    QFETCH(QString, text);
    const JobFile file = readJob(text.toStdString(), nullptr, contextFor("torch"));
    QTEST(QString::fromStdString(file.target->name), "target");
    QTEST(QString::fromStdString(codesOf(file)), "code");
    const auto& fix = file.reading.diagnostics.front().fix;
    QVERIFY(fix);
    CHECK_TEXT(codesOf(read(applyEdits(text.toStdString(), fix->edits, file.dialect), file.target->name.c_str())), "");
  }

  void aJobIsCheckedForAChosenGpuAndFixedInItsOwnTerms() {
    const std::string text = "model: {torch_dtype: bf16}\nsdpa_method: [flash_attention]\n";
    JobContext context = contextFor("automodel");
    context.assumptions.gpu = Gpu{"T4", 75};
    const JobFile file = readJob(text, nullptr, context);
    CHECK_TEXT(codesOf(file), "no_attention_kernel needs_newer_gpu");
    QCOMPARE(file.reading.diagnostics.front().span.line, 2);
    QVERIFY(contains(applyEdits(text, file.reading.diagnostics.front().fix->edits, file.dialect),
                     "[flash_attention, math]"));
  }

  void migratesInPlace() {
    const auto migrated = [](const std::string& text, const char* version = "") {
      Words applied;
      return applySafeFixes(text, findTarget("megatron"), contextFor("megatron", version), applied);
    };
    QVERIFY(contains(migrated(sample("model_config.yaml")),
                     "  --cuda-graph-impl: local  # old\n  --cuda-graph-modules: \"[attn mlp]\"\n  --lr"));
    QVERIFY(contains(migrated(sample("launch.sh")), " \\\n    --cuda-graph-impl transformer_engine \\\n    --lr"));
    CHECK_TEXT(migrated("cuda_graph_impl: full_iteration\ncuda_graph_modules: []\n", "0.17"),
               "cuda_graph_impl: local\ncuda_graph_scope: [full_iteration]\n");
  }

  void anExportChangesOnlyItsOwnWords() {
    std::string expected = sample("recipe.yaml");
    expected.replace(expected.find("false"), 5, "true");
    expected.replace(expected.find("default"), 7, "max-autotune");
    expected.insert(expected.find("tail"), "    dynamic: null\n");
    CHECK_TEXT(into(sample("recipe.yaml"), "compile: {enabled: true, mode: max-autotune}").text, expected);
  }

  void theCheckForNanComesBackWithoutAGraphOfTheWholeIteration() {
    for (const char* job : {"--num-layers 2 --transformer-impl transformer_engine --lr 1\n",
                            "model: {num_layers: 2}\nrerun_state_machine: {check_for_nan_in_loss: true}\n"}) {
      const auto checksNothing = [](const std::string& text) {
        return contains(text, "--no-check-for-nan") || contains(text, "nan_in_loss: false") ||
               contains(text, "nan_in_grad: false");
      };
      const std::string captured = into(job, "cuda_graph: {impl: full_iteration}").text;
      QVERIFY2(checksNothing(captured), captured.c_str());
      QVERIFY(!checksNothing(into(captured, "{}").text));
    }
  }

  void anAnchoredSectionIsNotChangedForOthers() {
    const std::string text =
        "distributed: {strategy: ddp}\ncompile: &c\n  enabled: no  # off\n  limit: 010\nteacher: *c\n";
    const std::string after = into(text, "compile: {enabled: true, dynamic: false}").text;
    CHECK_TEXT(after,
               "distributed: {strategy: ddp}\ncompile: &c\n  enabled: true  # off\n  limit: 010\nteacher: {enabled: "
               "no, limit: 010}\n");
  }

  void whatCannotTakeEffectIsNamedAndLeftOut() {
    const auto unsupported = [](const std::string& text, const char* settings, const char* version = "") {
      const Export made = into(text, settings, version);
      return made.text == text ? join(made.unsupported(), " ") : "changed";
    };
    CHECK_TEXT(unsupported("recipe: X\n", "compile: {enabled: true}"), "compile.enabled");
    CHECK_TEXT(unsupported("distributed: {pp_size: 2}\n", "compile: {enabled: true, scope: layer}"),
               "compile.enabled compile.scope");
    CHECK_TEXT(unsupported(sample("recipe.yaml"), "attention: {backends: [math, flash]}"), "attention.backends");
    CHECK_TEXT(unsupported("MODEL_ARGS: {--num-layers: 2}\n", "cuda_graph: {impl: local, modules: [moe]}"),
               "cuda_graph.impl cuda_graph.modules");
    QVERIFY(contains(unsupported(sample("recipe.yaml"), "compile: {enabled: true, options: {freezing: true}}", "0.5"),
                     "compile.options"));
    CHECK_TEXT(unsupported("mode: null\n", "compile: {enabled: true, recompile_limit: 9}", "2.12"),
               "compile.recompile_limit");
    CHECK_TEXT(errorCode([] { into("distributed: {}\nsdpa_method: 3\n", "{}"); }), "invalid_job");
  }

  void aJobsOwnPrecisionIsKeptUnlessTheSettingsSpeakOfIt() {
    const Export kept = into("bf16: true\n", "compile: {enabled: true}");
    CHECK_TEXT(kept.text, "bf16: true\ntorch_compile: true\n");
    QVERIFY(kept.outcomes.at(1).key == "precision.autocast" && kept.outcomes.at(1).status == Fate::Kept);
    CHECK_TEXT(into("bf16: true\n", "precision: {autocast: null}").text, "bf16: false\n");
  }

  void aRecipeBecomesTheBaselineUnderAutomodelsDefaults() {
    const JobFile file = read(
        "model: {pretrained_model_name_or_path: org/model, torch_dtype: torch.bfloat16}\n"
        "step_scheduler: {local_batch_size: 2}\ndataset: {seq_len: 64}\ndistributed: {strategy: ddp}\n"
        "compile: {enabled: true, dynamic: null, dynamo_cache_size_limit: '512'}\n",
        "automodel");
    const Study study = readStudy(studyTextFor(file), "/", Capabilities::builtIn());
    QVERIFY(study.diagnostics.empty() && study.find(study.baseline)->settings == file.reading.settings);
    QCOMPARE(study.conditions.toValue()["workload"],
             yaml("{task: training, batch_size: 2, sequence_length: 64, max_grad_norm: 1}"));
    QCOMPARE(study.find("compiled")->settings.toValue()["compile"],
             yaml("{enabled: true, dynamic: false, recompile_limit: 256, capture_scalar_outputs: true}"));
    QVERIFY(yaml(studyTextFor(read("model: {pretrained_model_name_or_path: x.py}", "automodel")))["model"].isNull());
  }

  void exportThenImportIsTheIdentity() {
    QVERIFY(rc::check([] {
      const Settings settings = anySettings();
      for (const Target& target : targets()) {
        const Layout layout = *rc::gen::elementOf(target.layouts);
        const NewFile file{layout.name, *rc::gen::elementOf(layout.formats), "org/model"};
        JobContext context = contextFor(target.name.c_str());
        context.fragment = true;
        const Export made = exportNew({settings}, target, file, context);
        RC_LOG() << target.name << " " << toJsonLine(settings.toValue()) << "\n" << made.text;
        const JobFile back = readJob(made.text, &target, context);
        RC_ASSERT(!hasErrors(back.reading.diagnostics));
        checkAccount(made, settings, back.reading.settings);
        // What was read back is all that the target can say, so it goes round unchanged.
        const Export again = exportNew({back.reading.settings}, target, file, context);
        RC_ASSERT(again.unsupported().empty());
        RC_ASSERT(readJob(again.text, &target, context).reading.settings == back.reading.settings);
      }
    }));
  }

  void anExportTouchesOnlyItsOwnLinesAndOnlyOnce() {
    QVERIFY(rc::check([] {
      const Settings settings = anySettings();
      for (const std::string& text : {sample("recipe.yaml"), sample("model_config.yaml"), sample("launch.sh"),
                                      std::string("# a\noutput_dir: 'x'  # b\nlr:   1e-4")}) {
        const Target& target = detectTarget(text);
        const JobContext context = contextFor(target.name.c_str());
        const Export made = exportInto({settings}, target, text, context);
        RC_LOG() << toJsonLine(settings.toValue()) << "\n" << made.text;
        checkAccount(made, settings, readJob(made.text, nullptr, context).reading.settings);
        for (const DiffLine& line : diffLines(text, made.text)) {
          const auto names = [&](const char* word) { return contains(line.text, word); };
          // A last line may gain its end, and the last flag of a command others after it.
          const bool onlyGrows = (!line.text.ends_with('\n') && contains(made.text, line.text)) ||
                                 (names("| tee") && contains(made.text, "    --lr 1e-4 ") &&
                                  made.text.ends_with(line.text.substr(line.text.find(" 2>"))));
          if (line.mark == '-') RC_ASSERT(onlyGrows || names("cuda-graph") || names("enabled:") || names("mode:"));
          if (line.mark == '-' && names("#")) RC_ASSERT(contains(made.text, line.text.substr(line.text.find('#'))));
        }
        RC_ASSERT(exportInto({settings}, target, made.text, context).text == made.text);
      }
    }));
  }
};

}  // namespace tb

QTEST_GUILESS_MAIN(tb::TargetsTest)
#include "targets_test.moc"
