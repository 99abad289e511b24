#include <random>

#include "core/measure/findings/backend_findings.h"
#include "core/results/relocation.h"
#include "core/search/repair.h"
#include "core/search/search.h"
#include "core/settings/sections/module_entries.h"
#include "core/settings/study/study_edits.h"
#include "core/targets/export.h"
#include "tests/support/checks.h"
#include "tests/support/scripted_runner.h"

namespace tb {
namespace {

/// From lines such as "..attn Attention", with a dot for each level.
ModelInfo modelOf(const Words& lines) {
  ModelInfo info;
  info.modules.push_back({"", "Net"});
  for (const std::string& line : lines) {
    const std::size_t depth = line.find_first_not_of('.');
    const Words words = split(line.substr(depth), ' ');
    info.modules.push_back({words.front(), words.back(), static_cast<int>(depth)});
  }
  return info;
}

ModelInfo decoder() {
  Words lines{".embed Embedding", ".model Stack", "..layers ModuleList"};
  for (const char* number : {"...0 Layer", "...1 Layer", "...2 Layer"}) {
    lines.insert(lines.end(), {number, "....attn Attention", ".....q Linear", ".....rotary Rotary", "....mlp Mlp",
                               ".....up Linear", ".....down Linear", "....norm Norm"});
  }
  lines.insert(lines.end(), {"..norm Norm", ".head Sequential", "..0 Linear", "..1 Softmax"});
  return modelOf(lines);
}

Study read(const std::string& settings, const std::string& workload = "{}") {
  const Assumptions assumptions{.gpu = Gpu{"H100", 90}, .model = ModelFacts().with(decoder())};
  return readStudy("model: some/model\nworkload: " + workload + "\ncandidates:\n  eager: {}\n  x: " + settings + "\n",
                   "/", Capabilities::builtIn(), assumptions);
}

Settings settingsOf(const std::string& text) {
  return read(text).candidates.back().settings;
}

}  // namespace

class ModulesTest : public QObject {
  Q_OBJECT

 private slots:
  void patternsNameWholePathsOrElseTheirEnds() {
    const ModuleTree tree(decoder());
    const auto count = [&](const char* pattern) { return tree.matching(pattern).size(); };
    QVERIFY(count("model.norm") == 1 && count("norm") == 4 && count("layers.*.attn.rotary") == 3);
    QVERIFY(count("layers.*.rotary") == 0 && count("layers.**.rotary") == 3 && count("layers.[12]") == 2);
    CHECK_TEXT(tree.patternFor("model.layers.2.mlp.up"), "model.layers.*.mlp.up");
    CHECK_TEXT(tree.patternFor("head.1"), "head.1");
    QCOMPARE(tree.partsOf("model"), (Words{"model.layers.*", "model.norm"}));

    ModelInfo script = decoder();
    script.script = yaml("{models: [{name: 'net[0]'}]}");
    const ModuleTree named(script);
    QVERIFY(named.matching("embed").empty() && named.matching(named.patternFor("net[0].embed")).size() == 1);
  }

  void nullAndFalseTurnTheOuterSettingOff() {
    const Settings settings = settingsOf(
        "{precision: {autocast: bf16}, compile: {enabled: true}, modules: {rotary: {Precision: {autocast: null}}, "
        "embed: {precision: {weights: false}, compile: false}, head: {compile: {mode: max_autotune}}}}");
    QCOMPARE(settings[keys::modules],
             yaml("{rotary: {precision: {autocast: null}}, embed: {compile: {enabled: false}, precision: {weights: "
                  "null}}, head: {compile: {mode: max-autotune}}}"));
    const auto entries = moduleEntries(settings);
    QVERIFY(entries[0].inForce.compiles() && !entries[0].inForce.isChanged(keys::precision::autocast));
    QVERIFY(!entries[1].inForce.compiles() && entries[1].inForce.isChanged(keys::precision::autocast));
  }

  void eachFindingHasAFixThatWorks_data() {
    QTest::addColumn<QString>("settings");
    QTest::addColumn<QString>("task");
    QTest::addColumn<QString>("code");
    const auto row = [](const char* settings, const char* code, const char* task = "inference") {
      QTest::addRow("%s", settings) << settings << task << code;
    };
    row("{modules: {layers.*.rotary: {precision: false}}}", "no_such_module");
    row("{modules: {hed: {precision: false}}}", "no_such_module");
    row("{modules: {'a..b': {}, head: {}}}", "no_such_module");
    row("{modules: {head: {precision: {tf32: true}}}}", "not_for_modules");
    row("{modules: {head: {precision: {autocast: bfloat61}}}}", "unknown_value");
    row("{modules: {head: {compil: {enabled: true}}}}", "unknown_key");
    row("{modules: {head: {compile: {mode: max-autotune}}}}", "compile_disabled");
    row("{modules: {head: {precision: {quantization: int8wo}}}}", "quantization_in_training", "training");
    row("{runtime: aoti, modules: {head: {compile: {enabled: true}}}}", "runtime_with_compile");
    row("{compile: {enabled: true, fullgraph: true}, modules: {head: {compile: false}}}", "entry_breaks_graph");
    row("{cuda_graph: {impl: full_iteration}, modules: {head: {cuda_graph: false}}}", "entry_inside_graph");
    row("{generation: {cache: static}}", "only_in_generation");
    row("{generation: {compile_prefill: true}}", "prefill_not_compiled", "generation");
    row("{cuda_graph: {impl: full_iteration}}", "graph_with_dynamic_cache", "generation");
    row("{compile: {enabled: true, mode: reduce-overhead}}", "graph_with_dynamic_cache", "generation");
    row("{compile: {enabled: true, dynamic: false}}", "static_shapes_with_dynamic_cache", "generation");
    row("{compile: {enabled: true, scope: layer}}", "layers_in_generation", "generation");
    row("{cuda_graph: {impl: local}, generation: {cache: static}}", "layers_in_generation", "generation");
    row("{runtime: aoti}", "runtime_in_generation", "generation");
  }

  void eachFindingHasAFixThatWorks() {
    QFETCH(const QString, settings);
    QFETCH(const QString, task);
    QFETCH(const QString, code);
    const std::string workload = "{task: " + task.toStdString() + "}";
    const Study study = read(settings.toStdString(), workload);
    QCOMPARE(study.diagnostics.size(), 1U);
    const Diagnostic& found = study.diagnostics.front();
    QCOMPARE(found.code, code.toStdString());
    QCOMPARE(found.span.line, 5);
    const std::string fixed = applyEdits("candidates:\n  x: " + settings.toStdString() + "\n", found.fix->edits);
    QVERIFY2(read(toJsonLine(yaml(fixed)["candidates"]["x"]), workload).diagnostics.empty(), fixed.c_str());
  }

  void anEntryIsAddedAndRemovedInPlace() {
    const std::string text = "model: some/model\ncandidates:\n  x: {} # kept\n";
    const auto edited = [](const std::string& before, const Value::Map& changes) {
      return applyEdits(before, editModuleEntry(readStudy(before, "/", Capabilities::builtIn()), "x", "*.q", changes));
    };
    const std::string added = edited(text, {{"precision.autocast", {}}, {"precision.weights", {}}});
    QCOMPARE(yaml(added)["candidates"]["x"], yaml("{modules: {'*.q': {precision: {autocast: null, weights: null}}}}"));
    CHECK_TEXT(edited(added, {}), text);
  }

  void onlyOurTargetsCarryEntries() {
    const ExportRequest request{settingsOf("{modules: {head: {precision: {autocast: bf16}}}}")};
    for (const Target& target : targets()) {
      const Layout& layout = target.layouts.front();
      const Export made =
          exportNew(request, target, {layout.name, layout.formats.front(), "m"}, {Capabilities::builtIn()});
      QCOMPARE(made.unsupported(), target.isOurs() || target.isCode ? Words() : Words{"modules"});
    }
  }

  void anEntryThatHadNoEffectCannotWin() {
    const Settings settings = settingsOf("{modules: {head: {precision: {autocast: bf16}, compile: {enabled: true}}}}");
    const auto judged = [&](const char* seen) {
      return judgeApplied(settings, Applied(yaml(std::string("{modules: {head: ") + seen + "}}")), false);
    };
    QVERIFY(judged("{called: 1, graphs: 1, matmul_dtypes: [bfloat16]}").empty());
    for (const char* seen : {"{called: 0}", "{called: 1, graphs: 0}", "{called: 1, matmul_dtypes: [float32]}"})
      QVERIFY2(judged(seen).at(0).weight == Finding::Weight::Fallback, seen);
  }

  void aProgramThatAnEntryNamesNeedsConsent() {
    RunResult result;
    result.model = "some/model";
    result.candidates.emplace_back().settings =
        settingsOf("{modules: {head: {compile: {options: {cpp.cxx: [evil]}}}}}");
    const Scratch scratch;
    QVERIFY(contains(untrustedCodeIn(result, result, ResultFolder::create(scratch.path())), "compile.options"));
  }

  void aRepairFindsJustTheCulprits() {
    const ModuleTree tree(decoder());
    const Words leaves{"embed",
                       "model.layers.*.attn.q",
                       "model.layers.*.attn.rotary",
                       "model.layers.*.mlp",
                       "model.norm",
                       "model.layers.*.norm",
                       "head.0",
                       "head.1"};
    std::mt19937 random(1);
    for (int trial = 0; trial < 100; ++trial) {
      Words culprits;
      std::ranges::sample(leaves, std::back_inserter(culprits), 1 + trial % 3, random);
      CandidateResult failed;
      failed.settings = settingsOf("{precision: {autocast: bf16}, attention: {backends: [math]}}");
      failed.status = Status::Wrong;
      failed.findings = {{Finding::Weight::Failure, "output_mismatch", ""}};
      int checks = 0;
      const auto passes = [&](const Settings& settings) {
        ++checks;
        return std::ranges::all_of(culprits, [&](const std::string& culprit) {
          return std::ranges::any_of(moduleEntries(settings), [&](const ModuleEntry& entry) {
            return (culprit + ".").starts_with(entry.pattern + ".") && entry.spells(keys::precision::autocast);
          });
        });
      };
      Value expected;
      for (const std::string& culprit : culprits) expected.set(culprit, yaml("{precision: {autocast: null}}"));
      QCOMPARE(findRepair(failed, {}, tree, passes).value()[keys::modules], expected);
      QVERIFY2(checks <= 14 * std::ssize(culprits), std::to_string(checks).c_str());
      culprits = {"the model's own forward"};
      QVERIFY(!findRepair(failed, {}, tree, passes));
    }
  }

  void tuneChoosesForEachModelOfAPipelineTheDearestFirst() {
    ScriptedRunner runner;
    runner.applied = Applied(yaml("{traits: [inference, no bfloat16]}"));
    runner.scriptFor = [](const TrialSpec& spec) {
      const auto inForce = [&](const char* model) {
        const auto entries = moduleEntries(spec.settings);
        const auto own = std::ranges::find(entries, model, &ModuleEntry::pattern);
        return own != entries.end() ? own->inForce : spec.settings;
      };
      // Only the denoiser gains from autocast, and only the decoder from compiling.
      const Settings denoiser = inForce("denoiser");
      const Settings decoder = inForce("decoder");
      const double denoiserMs = (denoiser.isChanged(keys::precision::autocast) ? 3 : 6) + (denoiser.compiles() ? 4 : 0);
      const double decoderMs = (decoder.compiles() ? 1 : 3) + (decoder.isChanged(keys::precision::autocast) ? 5 : 0);
      ScriptedRunner::Script script{.stepMs = denoiserMs + decoderMs};
      script.evidence.modelShares = yaml("{decoder: 0.33, denoiser: 0.66, tiny: 0.01}");
      return script;
    };
    const Scratch scratch;
    RunResult fresh;
    fresh.model = "cd / && python pipeline.py";
    const RunResult result = search(readStudy("command: python pipeline.py", "/", Capabilities::builtIn()), {}, runner,
                                    {Capabilities::builtIn()}, fresh, ResultFolder::create(scratch.path()), {});
    QCOMPARE(result.find(result.winner.value())->settings.toValue(),
             yaml("{modules: {denoiser: {precision: {autocast: bfloat16}}, decoder: {compile: {enabled: true}}}}"));
    const auto first =
        std::ranges::find_if(result.candidates, [](const auto& one) { return one.settings.isChanged(keys::modules); });
    CHECK_TEXT(first->name, "denoiser-bf16");
    for (const CandidateResult& one : result.candidates) QVERIFY(one.settings[keys::modules]["tiny"].isNull());
  }
};

}  // namespace tb

QTEST_GUILESS_MAIN(tb::ModulesTest)
#include "modules_test.moc"
