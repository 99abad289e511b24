#include "core/document/edit.h"
#include "core/measure/facts/rates.h"
#include "core/search/space.h"
#include "core/settings/study/study.h"
#include "tests/support/checks.h"

namespace tb {
namespace {

Study studyOf(const std::string& text, const fs::path& folder = "/") {
  return readStudy(text, folder, Capabilities::builtIn());
}

std::string training(const std::string& workload, const std::string& rest = "") {
  return "model: org/model\nworkload: {task: training, " + workload + "}\n" + rest;
}

std::string codesOf(const Study& study) {
  Words codes;
  for (const Diagnostic& diagnostic : study.diagnostics) codes.push_back(diagnostic.code);
  return join(codes, " ");
}

}  // namespace

class FineTuningTest : public QObject {
  Q_OBJECT

 private slots:
  void whatPeopleTypeReachesTheRunnerInOneForm() {
    for (const auto& [typed, meant] :
         {std::pair{"{}", "{}"},
          {"{rank: 8, dropout: 0.0, targets: []}", "{}"},
          {"{Rank: '16', use-dora: yes, quantization: NF4}", "{rank: 16, use_dora: true, quantization: nf4}"},
          {"{targets: 'q_proj, v_proj', modules_to_save: lm_head}",
           "{targets: [q_proj, v_proj], modules_to_save: [lm_head]}"},
          {"{targets: [All_Linear]}", "{targets: all-linear}"},
          {"{targets: [0, fc]}", "{targets: ['0', fc]}"},
          {"{targets: 'h\\.\\d{1,2}\\.fc'}", "{targets: 'h\\.\\d{1,2}\\.fc'}"}}) {
      const Study study = studyOf(training(std::string("adapter: ") + typed));
      CHECK_TEXT(codesOf(study), "");
      QCOMPARE(study.conditions[keys::workload::adapter], yaml(meant));
    }
    QCOMPARE(studyOf(training("frozen: 'embed, layers.[0,2]'")).conditions[keys::workload::frozen],
             yaml("[embed, 'layers.[0,2]']"));
  }

  void eachMistakeHasAFixThatMendsIt() {
    const Scratch scratch;
    scratch.write("net.py", "");
    scratch.write("net.pt", "");
    scratch.write("adapter_config.json", "{}");
    const std::vector<std::pair<std::string, std::string>> cases{
        {training("adapter: lora"), "wrong_type"},
        {training("adapter: {r: 16}"), "unknown_key"},
        {training("adapter: {rank: 0}"), "wrong_type"},
        {training("adapter: {dropout: 5}"), "wrong_type"},
        {training("adapter: {targets: '*_proj'}"), "bad_pattern"},
        {training("adapter: {targets: q_proj}"), "targets_as_pattern"},
        {training("adapter: {targets: {a: b}}"), "wrong_type"},
        {training("adapter: {quantization: nf5}"), "unknown_value"},
        {training("adapter: {quantization: int8, double_quantization: true}"), "needs_4_bits"},
        {training("frozen: ['!lm_head']"), "only_exemptions"},
        {training("frozen: [[a]]"), "wrong_type"},
        {training("accumulation: 100000"), "too_large"},
        {training("pad_to_multiple_of: 8"), "needs_padding"},
        {training("padding: longest, sequence_length: 8, min_sequence_length: 9"), "conflicting_lengths"},
        {training("padding: longest, inputs: [{name: input_ids, shape: [1, 2]}]"), "conflicting_inputs"},
        {training("chunked_loss: true, model_task: masked_lm"), "not_for_this_model"},
        {training("chunked_loss: true, loss: net.py"), "conflicting_losses"},
        {training("optimizer: adafactor", "candidates: {a: {training: {optimizer: foreach}}}"),
         "no_such_implementation"},
        {training("optimizer: rmsprop", "candidates: {a: {training: {optimizer: fused}}}"), "no_such_implementation"},
        {training("accumulation: 2", "candidates: {a: {cuda_graph: {impl: full_iteration}}}"),
         "graph_with_accumulation"},
        {"model: org/model\nworkload: {accumulation: 2}", "needs_training"},
        {"model: net.py\nworkload: {adapter: {}}", "no_adapter_targets"},
        {"model: net.py\nworkload: {padding: longest}", "not_for_this_model"},
        {"model: net.pt\nworkload: {adapter: {}}", "not_for_this_model"},
        {"model: .\nworkload: {adapter: {rank: 4, quantization: nf4}}", "saved_adapter"},
        {"command: python net.py\nworkload: {adapter: {r: 1}}", "not_for_this_model"}};
    for (const auto& [text, code] : cases) {
      const Study study = studyOf(text, scratch.path());
      QVERIFY2(codesOf(study) == code, (text + " gave " + codesOf(study)).c_str());
      const std::string mended = applyEdits(text, study.diagnostics.front().fix.value_or(Fix()).edits);
      QVERIFY2(studyOf(mended, scratch.path()).diagnostics.empty(), mended.c_str());
    }
  }

  void anAdapterOverHalfWeightsCanScaleItsLoss() {
    const std::string half = "candidates: {a: {precision: {weights: float16, grad_scaler: true}}}";
    CHECK_TEXT(codesOf(studyOf(training("batch_size: 1", half))), "scaler_with_float16_weights");
    CHECK_TEXT(codesOf(studyOf(training("adapter: {}", half))), "");
  }

  void aSavedAdapterHasItsBasesFacts() {
    const Scratch scratch;
    makeFolder(scratch.path() / "base");
    makeFolder(scratch.path() / "out");
    scratch.write("base/config.json", R"({"model_type": "llama"})");
    scratch.write("out/adapter_config.json", R"({"base_model_name_or_path": "base"})");
    const ModelFacts facts = ModelFacts::fromName("out/adapter_config.json", scratch.path(), {});
    QVERIFY(facts.isAdapter);
    CHECK_TEXT(facts.modelType, "llama");
  }

  void tuneProposesOnlyWhatTheWorkloadCanTake() {
    const auto labels = [](const std::string& workload) {
      Words found;
      for (const Axis& axis : searchSpace(studyOf(training(workload)), {}, Capabilities::builtIn(), true)) {
        for (const Move& move : axis.moves) {
          if (!move.label.empty() && (axis.name == "optimizer" || move.label.ends_with("graph")))
            found.push_back(move.label);
        }
      }
      return join(found, " ");
    };
    CHECK_TEXT(labels("optimizer: sgd"), "fused-sgd compiled-sgd graph compiled-graph");
    CHECK_TEXT(labels("optimizer: rmsprop, accumulation: 2"), "compiled-rmsprop");
    CHECK_TEXT(labels("optimizer: adamw_8bit, accumulation: 2"), "");
  }

  void ratesCountEveryBatchAndNoPadding() {
    RunResult result;
    result.conditions = studyOf(training("accumulation: 3, padding: longest")).conditions;
    result.inputs = yaml("{batch_size: 4, sequence_length: 100, tokens_in_batch: 250, adapter: {rank: 16}}");
    CandidateResult candidate;
    candidate.medianMs = 500;
    addRates(candidate, result);
    QCOMPARE(candidate.throughput, 24.0);
    QCOMPARE(candidate.tokensPerSecond, 1500.0);
    QVERIFY(contains(result.describe(), "LoRA rank 16 · batch 4 × up to 100 · 3 batches a step"));
  }
};

}  // namespace tb

QTEST_APPLESS_MAIN(tb::FineTuningTest)
#include "fine_tuning_test.moc"
