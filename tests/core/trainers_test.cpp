// Fine-tuning jobs: what their studies measure, what they list as left out, and what an export writes.

#include "core/document/yaml.h"
#include "core/settings/rules/rules.h"
#include "core/targets/export.h"
#include "core/targets/job_study.h"
#include "tests/support/checks.h"

namespace tb {
namespace {

const std::string kTrl = "model_name_or_path: org/model\ndataset_name: notes\n";
const std::string kAxolotl = "base_model: org/model\nmicro_batch_size: 2\n";
const std::string kFactory = "model_name_or_path: org/model\ntemplate: default\n";
const std::string kRecipe = "recipe: TrainFinetuneRecipeForNextTokenPrediction\n";
const std::string kScript = "python train.py --output_dir out ";

JobContext contextFor(const std::string& text, std::string_view version = {}, std::string_view accelerate = {}) {
  return {.capabilities = Capabilities::builtIn(),
          .folder = "/",
          .release = detectTarget(text).findRelease(version),
          .accelerate = accelerate.empty() ? Value() : yaml(accelerate)};
}

JobFile read(const std::string& text, std::string_view version = {}, std::string_view accelerate = {}) {
  return readJob(text, nullptr, contextFor(text, version, accelerate));
}

Export into(const std::string& text, std::string_view settings, std::string_view accelerate = {}) {
  const Value written = yaml(settings);
  return exportInto({readCanonicalSettings(written), statedKeys(written, {}, nullptr)}, detectTarget(text), text,
                    contextFor(text, {}, accelerate));
}

std::string standInsOf(const JobFile& file) {
  return join(standInKeys(file.reading.unmodelled), " ");
}

void addRow(const std::string& text, const std::string& expected) {
  static int count = 0;
  QTest::addRow("%d", ++count) << QString::fromStdString(text) << QString::fromStdString(expected);
}

void addColumns() {
  QTest::addColumn<QString>("text");
  QTest::addColumn<QString>("expected");
}

}  // namespace

class TrainersTest : public QObject {
  Q_OBJECT

 private slots:
  void aStudyHasTheJobsStep_data() {
    addColumns();
    addRow(kTrl,
           "{target: trl, precision.autocast: bfloat16, precision.weights: float32, workload.sequence_length: 1024, "
           "training.activation_checkpointing: true, workload.padding: longest, workload.adapter: null, "
           "workload.chunked_loss: true, workload.max_grad_norm: 1}");
    addRow(kTrl +
               "use_peft: true\nlora_target_modules: all-linear\nload_in_4bit: true\nfp16: true\npacking: true\n"
               "gradient_accumulation_steps: 4\noptim: adamw_bnb_8bit\nmodel_revision: v2\nmax_grad_norm: 0\n",
           "{workload.adapter: {rank: 16, alpha: 32, dropout: 0.05, targets: all-linear, quantization: nf4}, "
           "precision.autocast: float16, workload.accumulation: 4, workload.optimizer: adamw_8bit, "
           "workload.revision: v2, workload.padding: null, workload.max_grad_norm: null}");
    addRow(kTrl +
               "dtype: float16\nmodel_init_kwargs: {dtype: bfloat16}\ntorch_compile: true\n"
               "env: {ACCELERATE_DYNAMO_USE_DYNAMIC: true}",
           "{precision.weights: bfloat16, compile.dynamic: true}");
    addRow(kAxolotl + "adapter: lora\nlora_r: 4\nlora_alpha: 8\nlora_target_linear: true\ntorch_compile_mode: default",
           "{target: axolotl, workload.adapter: {rank: 4, alpha: 8, targets: all-linear}, precision.weights: bfloat16, "
           "precision.autocast: bfloat16, workload.sequence_length: 512, workload.pad_to_multiple_of: 64, "
           "compile.enabled: false, training.activation_checkpointing: false, workload.batch_size: 2}");
    addRow(kTrl + "bf16: 'false'\ndtype: null\ndynamo_backend: eager\ndo_train: false\npacking: true",
           "{target: trl, precision.autocast: null, precision.weights: null, compile.backend: eager}");
    addRow(kAxolotl + "bf16: false\nbfloat16: true\nmodel_revision: v2",
           "{precision.autocast: bfloat16, precision.weights: bfloat16, workload.revision: v2}");
    addRow(kAxolotl + "batch_size: 8\nbf16: 'false'\ntorch_compile: auto\npad_to_sequence_len: true",
           "{workload.accumulation: 4, precision.autocast: null, precision.weights: float32, compile.enabled: true, "
           "workload.padding: max_length}");
    addRow(kFactory + "bf16: true\nlora_target: q_proj, v_proj\ngradient_checkpointing: false",
           "{target: llamafactory, workload.adapter: {rank: 8, alpha: 16, targets: [q_proj, v_proj]}, "
           "precision.weights: null, workload.sequence_length: 2048, training.activation_checkpointing: true}");
    addRow(kFactory + "finetuning_type: full\nbf16: true\ncutoff_len: 48\nflash_attn: disabled",
           "{workload.adapter: null, precision.weights: float32, workload.sequence_length: 48, "
           "attention.implementation: eager}");
    addRow("distributed_type: 'NO'\nmixed_precision: fp16\ndynamo_config: {dynamo_backend: EAGER, use_fullgraph: true}",
           "{target: accelerate, precision.grad_scaler: true, compile.backend: eager, compile.fullgraph: true}");
    addRow(kRecipe +
               "model: {_target_: a.NeMoAutoModelForCausalLM.from_config}\npeft: {dim: 4}\n"
               "freeze_config: {freeze_embeddings: true}\noptimizer: {_target_: torch.optim.Adam}\n"
               "distributed: {activation_checkpointing: true, dp_size: 2}\n"
               "step_scheduler: {global_batch_size: 16, local_batch_size: 2}",
           "{target: automodel, workload.adapter: {rank: 4, alpha: 32, targets: .*_proj}, workload.accumulation: 4, "
           "workload.frozen_parts: [embeddings, vision], workload.random_weights: true, workload.optimizer: adam, "
           "precision.autocast: bfloat16, training.activation_checkpointing: true}");
    addRow("output_dir: x\nevaluation_strategy: steps", "{precision.weights: float32, training.optimizer: foreach}");

    // Variables, references and sections.
    addRow("ON=False\nN=2\nexport B=$N\n" + kScript + "--bf16 $ON --per_device_train_batch_size \"${B}\"\nN=3",
           "{target: transformers, precision.autocast: null, workload.batch_size: 2}");
    addRow("N=${1:-6}\nOPTIM=sgd\ntorch_compile=true\n" + kScript + "--block_size $N --optim $OPTIM",
           "{workload.sequence_length: 6, workload.optimizer: sgd, compile.enabled: false, workload.padding: null}");
    addRow("ACCELERATE_MIXED_PRECISION=bf16 accelerate launch --dynamo_backend eager train.py --output_dir x",
           "{precision.autocast: bfloat16, compile.backend: eager}");
    addRow(
        "n: 2\nhalf: {on: false}\nbf16: true\nargs: {_target_: transformers.TrainingArguments, size: '${n}', "
        "per_device_train_batch_size: '${.size}', fp16: '${half.on}'}\ndata: {max_length: '${oc.env:L,9}'}",
        "{target: transformers, workload.batch_size: 2, precision.autocast: null, workload.sequence_length: 9}");
  }
  void aStudyHasTheJobsStep() {
    QFETCH(QString, text);
    QFETCH(QString, expected);
    const JobFile file = read(text.toStdString());
    const Study study = readStudy(studyTextFor(file, "org/model"), "/", Capabilities::builtIn());
    if (const Diagnostic* error = firstError(study.diagnostics)) QFAIL(error->message.c_str());
    QVERIFY(!hasErrors(file.reading.diagnostics));
    CHECK_TEXT(standInsOf(file), "");
    const Value wanted = yaml(expected.toStdString());
    for (const auto& [key, value] : wanted.entries()) {
      const Value found = key == "target"               ? file.target->name
                          : key.starts_with("workload") ? file.reading.conditions.valueAt(key)
                                                        : study.find(study.baseline)->settings.valueAt(key);
      QVERIFY2(found == value, (key + " is " + toYamlLine(found)).c_str());
    }
  }

  void whatChangesTheStepMakesAStandIn_data() {
    addColumns();
    addRow(kTrl + "use_liger_kernel: true\ndeepspeed: zero3.json\nfsdp: ''\nunheard_of: 1",
           "use_liger_kernel deepspeed");
    addRow(kTrl + "beta: 0.1\noptim: lion_8bit\nattn_implementation: org/kernel", "optim attn_implementation beta");
    addRow(kTrl + "torch_dtype: bfloat16\nenv: {ACCELERATE_USE_FSDP: true}", "env.ACCELERATE_USE_FSDP torch_dtype");
    addRow(kScript + R"(--gradient_checkpointing_kwargs '{"every_n_layers": 2}')", "gradient_checkpointing_kwargs");
    addRow(
        kAxolotl + "adapter: lora\nlora_r: 4\nlora_alpha: 4\nlora_target_linear: true\nlora_target_modules: [lm_head]",
        "lora_target_modules");
    addRow(kFactory + "do_predict: true", "do_train");
    addRow(kFactory + "lora_rank: 4\nlora_alpha: ${lora_rank}", "lora_alpha");
    addRow("trl dpo --model_name_or_path org/model", "trl dpo");
    addRow(kAxolotl + "fp8: true\nrl: dpo\nliger_rope: false\ntensor_parallel_size: 1", "fp8 rl");
    addRow(kFactory + "stage: dpo\nuse_unsloth: true", "stage use_unsloth");
    addRow("distributed_type: DEEPSPEED\nnum_processes: 2\nmixed_precision: fp8", "distributed_type mixed_precision");
    addRow(kRecipe +
               "model: {_target_: a.NeMoAutoModelForCausalLM.from_pretrained, pretrained_model_name_or_path: a/Qwen3}",
           "model._target_");
    addRow("num_layers: 2\ncuda_graph_impl: local", "model");
    addRow(kScript + "--freeze_backbone True --tune_mm False", "freeze_backbone");
    // A value that cannot be resolved is unknown, and so is one that depends on a branch.
    addRow(kScript + "--bf16 $HALF --run_name $NAME", "bf16");
    addRow("X=False\nif [ $1 ]; then\n  X=True\nfi\n" + kScript + "--torch_compile $X", "torch_compile");
    addRow("X=False\n[ $1 ] && X=True\n" + kScript + "--torch_compile ${X:-True}", "torch_compile");
    addRow("output_dir: x\nbf16: ${fp16}\nfp16: ${bf16}\ntorch_compile: ???", "bf16 fp16 torch_compile");
    addRow("defaults: [peft: lora]\noutput_dir: x", "defaults");
    addRow("automodel a.yaml --distributed.strategy ddp --compile.enabled $NOT_SET_ANYWHERE", "compile.enabled");
  }
  void whatChangesTheStepMakesAStandIn() {
    QFETCH(QString, text);
    const JobFile file = read(text.toStdString());
    QTEST(QString::fromStdString(standInsOf(file)), "expected");
    QVERIFY(!file.reading.settings.compiles());
    QVERIFY(withholdsWinner(readStudy(studyTextFor(file, "a/b"), "/", Capabilities::builtIn()).conditions));
  }

  void anUnknownKeyAndAnAssumedSizeAreListed() {
    const JobFile file = read("output_dir: x\nseed: 1\nmystery: {depth: 3}");
    Study study = readStudy(studyTextFor(file, "a/b"), "/", Capabilities::builtIn());
    const auto listedKeys = [&] {
      Words found;
      for (const UnmodelledKey& one : unmodelledIn(study.conditions)) found.push_back(one.key);
      return join(found, " ");
    };
    CHECK_TEXT(listedKeys(), "per_device_train_batch_size mystery.depth workload.sequence_length");
    study.conditions.set(keys::workload::sequence_length, 64);
    CHECK_TEXT(listedKeys(), "per_device_train_batch_size mystery.depth");
    QVERIFY(!withholdsWinner(study.conditions));
  }

  void aFaultHasAFixThatClearsIt_data() {
    addColumns();
    addRow(kTrl + "torch_dtype: bfloat16", "renamed_key");
    addRow(kTrl + "dtype: bf16", "unknown_dtype");
    addRow(kTrl + "use_peft: true\nload_in_4bit: true\nload_in_8bit: true", "two_quantizations");
    addRow(kTrl + "torch_compil: true", "unknown_key");
    addRow(kAxolotl + "torch_compile_mode: max-autotune", "compile_ignored");
    addRow(kAxolotl + "torch_compile: true\ntorch_compile_mode: lite", "unknown_mode");
    addRow(kAxolotl + "torch_compile: true\ntorch_compile_options: {freezing: true}", "unknown_option");
    addRow(kAxolotl + "torch_compile_options: {shape_padding: true}", "options_without_compile");
    addRow(kAxolotl + "torch_compile: true\ntorch_compile_regional: true\ngradient_checkpointing: true",
           "regional_with_checkpointing");
    addRow(kAxolotl + "flash_attention: true", "deprecated_key");
    addRow(kAxolotl + "flash_attention: true\nattn_implementation: sdpa", "two_attentions");
    addRow(kAxolotl + "attn_implementation: flash", "unknown_value");
    addRow(kAxolotl + "adapter: qlora\nlora_r: 4\nlora_alpha: 4", "qlora_needs_4bit");
    addRow(kAxolotl + "adapter: lora\nlora_r: 4", "missing_key");
    addRow(kAxolotl + "bf16: bfloat16", "wrong_type");
    addRow(kTrl + "optim: adamw", "unknown_value");
    addRow(kTrl + "attn_implementation: flash", "unknown_value");
    addRow(kTrl + "torch_compile: true\nenv: {ACCELERATE_DYNAMO_USE_DYNAMIC: maybe, A: b}", "wrong_type");
    addRow(kFactory + "evaluation_strategy: steps", "unknown_key");
    addRow(kFactory + "stage: pt\nneat_packing: true", "needs_sft");
    addRow("distributed_type: 'NO'\ngpu_ids: 0", "wrong_type");
    addRow(kFactory + "attn_implementation: sdpa", "unknown_key");
    addRow(kFactory + "gradient_checkpointing: false", "checkpointing_stays_on");
    addRow(kFactory + "finetuning_type: full\nquantization_bit: 4", "needs_lora");
    addRow("distributed_type: NO", "word_is_flag");
    addRow("distributed_type: 'NO'\nmixed_precision: no", "word_is_flag");
    addRow("distributed_type: 'NO'\ndynamo_config: {dynamo_backend: INDUCTR}", "unknown_backend");
    addRow("compute_environment: LOCAL_MACHINE", "missing_key");
    addRow("training_args:\n  torch_compile_mode: max_autotune", "unknown_mode");
  }
  void aFaultHasAFixThatClearsIt() {
    QFETCH(QString, text);
    const JobFile file = read(text.toStdString());
    QCOMPARE(file.reading.diagnostics.size(), 1U);
    const Diagnostic& found = file.reading.diagnostics.front();
    QTEST(QString::fromStdString(found.code), "expected");
    QVERIFY(found.fix);
    QVERIFY(read(applyEdits(text.toStdString(), found.fix->edits, file.dialect)).reading.diagnostics.empty());
  }

  void otherFrameworksAreRefusedByName_data() {
    addColumns();
    addRow(R"({"bf16": {"enabled": "auto"}, "zero_optimization": {"stage": 3}})", "deepspeed");
    addRow(R"({"train_batch_size": 8, "optimizer": {"type": "Adam"}})", "deepspeed");
    addRow("trainer: {max_epochs: 3, precision: bf16-mixed}\nmodel: {lr: 0.1}", "lightning");
    addRow("output_dir: x\nmodel: {_component_: a.b}\ncompile: True", "torchtune");
    addRow("[job]\ndump_folder = \"x\"\n[training]\nseq_len = 8\n", "torchtitan");
    addRow("model: org/model\nmax-model-len: 4096\ndtype: auto", "vllm");
    addRow("#!/bin/sh\nvllm serve org/model --max-model-len 8", "vllm");
  }
  void otherFrameworksAreRefusedByName() {
    QFETCH(QString, text);
    const JobFile file = readJob(text.toStdString(), nullptr, {Capabilities::builtIn()});
    QTEST(QString::fromStdString(file.otherFramework), "expected");
    QVERIFY(file.reading.diagnostics.size() == 1 && contains(file.reading.diagnostics.front().message, "tune -- "));
    CHECK_TEXT(errorCode([&] { detectTarget(text.toStdString()); }), "other_framework");
  }

  void offIsWrittenWhereTheDefaultIsOn() {
    constexpr const char* kOff = "{precision: {autocast: null}, training: {activation_checkpointing: false}}";
    CHECK_TEXT(into(kTrl, kOff).text, kTrl + "bf16: false\ngradient_checkpointing: false\n");
    CHECK_TEXT(into(kAxolotl, kOff).text, kAxolotl + "bf16: false\n");
    CHECK_TEXT(into(kFactory, kOff).text, kFactory + "disable_gradient_checkpointing: true\n");
  }

  void writtenMeansThatTheJobReadsIt() {
    const std::string nested = "seed: 1\ntraining_args:\n  output_dir: x\n";
    CHECK_TEXT(into(nested, "compile: {enabled: true}").text, nested + "  torch_compile: true\n");
    CHECK_TEXT(
        into("X=True\n" + kScript + "--torch_compile $X --bf16 ${H:-true}\n", "precision: {autocast: bfloat16}").text,
        "X=True\n" + kScript + "--torch_compile false --bf16 true\n");
    CHECK_TEXT(into(kTrl, "compile: {enabled: true, dynamic: true}").text,
               kTrl + "torch_compile: true\nenv:\n  ACCELERATE_DYNAMO_USE_DYNAMIC: true\n");
    CHECK_TEXT(join(into(kTrl, "compile: {enabled: true, fullgraph: true}").unsupported(), " "), "compile.fullgraph");
    CHECK_TEXT(join(into(kFactory, "precision: {weights: bfloat16}").unsupported(), " "), "precision.weights");
    CHECK_TEXT(into(kTrl + "torch_dtype: float16\n", "precision: {weights: bfloat16}").text,
               kTrl + "torch_dtype: float16\ndtype: bfloat16\n");
    const std::string unnamed = "step_scheduler: {local_batch_size: 2}\ndistributed: {strategy: ddp}\n";
    CHECK_TEXT(join(into(unnamed, "precision: {autocast: bfloat16}").unsupported(), " "), "precision.autocast");
    QVERIFY(read("recipe: DiffusionLMSFTRecipe\ndistributed: {autocast_dtype: bfloat16}").reading.diagnostics.empty());
  }

  void everySuggestedCandidateCanBeExported() {
    for (const std::string& text :
         {kTrl + "use_peft: true\n", kTrl + "bf16: false\noptim: adamw_torch\n", kAxolotl + "bf16: false\n",
          kAxolotl +
              "torch_compile: true\ntorch_compile_mode: max-autotune\ntorch_compile_options: {shape_padding: true}\n",
          kFactory, kFactory + "finetuning_type: full\n", kFactory + "pure_bf16: true\ntorch_compile: true\n",
          std::string("distributed_type: 'NO'\ndynamo_backend: EAGER\n")}) {
      const JobReading reading = read(text).reading;
      QVERIFY(reading.alternatives.size() > 1);
      for (const Candidate& one : reading.alternatives) {
        const Export made = exportInto({one.settings, statedKeys({}, one.settings, &reading.settings)},
                                       detectTarget(text), text, contextFor(text));
        QVERIFY2(made.unsupported().empty() && made.file.reading.settings == one.settings, made.text.c_str());
      }
    }
  }

  void anAccelerateFileCompilesAndCastsTheJobBesideIt() {
    constexpr const char* kLaunch =
        "{distributed_type: FSDP, mixed_precision: fp16, dynamo_config: {dynamo_backend: EAGER, dynamo_use_dynamic: "
        "true}}";
    const JobFile file = read("output_dir: x\n", {}, kLaunch);
    QCOMPARE(file.reading.settings.toValue(),
             yaml("{compile: {enabled: true, backend: eager, dynamic: true}, training: {optimizer: fused}, "
                  "precision: {autocast: float16, grad_scaler: true}}"));
    CHECK_TEXT(standInsOf(file), "accelerate:distributed_type");
    CHECK_TEXT(read(kTrl, {}, kLaunch).reading.settings.get(keys::precision::autocast), "bfloat16");
    QVERIFY(contains(into("output_dir: x\n", "compile: {enabled: false}", kLaunch).unsupported(), "compile.enabled"));
  }

  void olderReleasesHaveTheirOwnDefaults() {
    QCOMPARE(read("output_dir: x", "4.46").reading.settings.toValue(),
             yaml("{precision: {weights: float32}, training: {optimizer: foreach}}"));
    const JobFile old = read(kTrl + "torch_dtype: bfloat16", "0.17");
    QVERIFY(old.reading.diagnostics.empty() && !old.reading.settings.isChanged(keys::precision::autocast));
    CHECK_TEXT(read(kTrl + "torch_dtype: bfloat16", "1.20").reading.settings.get(keys::precision::weights), "float32");
  }

  void referencesAndVariablesCannotMultiplyWithoutEnd() {
    std::string config = "output_dir: x\nk0: [1, 1]\n", script = "V=xx\n";
    for (int level = 1; level < 60; ++level) {
      const std::string below = "'${k" + std::to_string(level - 1) + "}'";
      config += "k" + std::to_string(level) + ": [" + join(Words(8, below), ", ") + "]\n";
      script += "V=$V$V\n";
    }
    CHECK_TEXT(standInsOf(read(config + "bf16: ${k59}")), "bf16");
    CHECK_TEXT(standInsOf(read(script + kScript + "--bf16 $V")), "bf16");
  }
};

}  // namespace tb

QTEST_GUILESS_MAIN(tb::TrainersTest)
#include "trainers_test.moc"
