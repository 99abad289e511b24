#include "core/targets/llamafactory/llamafactory_target.h"

#include <fmt/core.h>

#include "core/document/scripts/shell_words.h"
#include "core/targets/llamafactory/known_keys.h"
#include "core/targets/transformers/known_keys.h"
#include "core/targets/transformers/trainer.h"

namespace tb {
namespace llamafactory {
namespace {

using namespace trainer;

/// flash_attn's values, with their names in transformers.
const std::vector<std::pair<std::string, Value>> kAttention{
    {"auto", {}}, {"disabled", "eager"}, {"sdpa", "sdpa"}, {"fa2", "flash_attention_2"}, {"fa3", "flash_attention_3"}};
constexpr const char* kNoCheckpointing = "disable_gradient_checkpointing";

bool claims(const Value& root, Dialect /*dialect*/) {
  return hasAnyKey(root, {"finetuning_type", "pure_bf16", kNoCheckpointing, "lora_target"}) ||
         (hasAnyKey(root, {"template", "stage"}) && hasAnyKey(root, {"cutoff_len", "model_name_or_path"}) &&
          !root["model"].isText());
}

bool recognises(const Value& root, Dialect /*dialect*/) {
  return contains(Words{"auto", "disabled", "sdpa", "fa2", "fa3"}, root["flash_attn"].text());
}

/// The value of a key that takes one of a few words. The first is its default.
std::string choiceOf(const Arguments& arguments, const char* key, const Words& choices, JobReading& reading) {
  const Value value = arguments[key];
  if (contains(choices, value.text())) return value.text();
  if (value.isNull()) return choices.front();
  const std::string guess = closest(value.text(), choices).value_or(choices.front());
  reading.error("unknown_value", arguments.pathOf(key),
                fmt::format("{} must be {}, not {}.", key, listed(choices, "or"), shown(value)),
                Fix{"Use " + guess, {Edit::set(arguments.pathOf(key), guess)}});
  return choices.front();
}

bool trainsAllWeights(const Arguments& arguments) {
  return contains(Words{"full", "freeze"}, arguments["finetuning_type"].text());
}

void readFlashAttention(const Arguments& arguments, JobReading& reading) {
  const std::string name = choiceOf(arguments, "flash_attn", {"auto", "disabled", "sdpa", "fa2", "fa3"}, reading);
  if (name == "fa2" && arguments.job().context.capabilities.lacks("flash_attn")) {
    return reading.leavesOut(
        "flash_attn", "flash-attn is not installed here, and without it the job takes the model's own attention.");
  }
  readAttention(std::ranges::find(kAttention, name, &std::pair<std::string, Value>::first)->second,
                arguments.pathOf("flash_attn"), reading);
}

void readAdapter(const Arguments& arguments, JobReading& reading) {
  const Words targets = arguments.names("lora_target");
  const std::int64_t rank = arguments.count("lora_rank", reading).value_or(8);
  const auto bits = arguments.count("quantization_bit", reading);
  const bool byBitsandbytes = contains(Words{"", "bnb", "bitsandbytes"}, arguments["quantization_method"].text());
  if (bits && (!byBitsandbytes || (bits != 4 && bits != 8))) reading.standsIn("quantization_bit", kOtherAdapter);
  const Words saved = arguments.names("adapter_name_or_path");
  if (saved.size() == 1 && !bits && !arguments.isOn("create_new_adapter")) {
    reading.model = saved.front();  // the job goes on training it
    return;
  }
  if (!saved.empty() && !arguments.isOn("create_new_adapter"))
    reading.standsIn("adapter_name_or_path", "A new adapter is measured in place of the saved one.");
  const Value type = arguments["quantization_type"];
  Lora{rank,
       arguments.number("lora_alpha").value_or(2 * static_cast<double>(rank)),
       arguments.number("lora_dropout").value_or(0),
       targets.empty() || targets == Words{"all"} ? Value("all-linear") : Value(targets),
       arguments.names("additional_target"),
       arguments.isOn("use_dora"),
       arguments.isOn("use_rslora"),
       bits == 4   ? (type.isNull() ? "nf4" : type.text())
       : bits == 8 ? "int8"
                   : "",
       arguments.isOn("double_quantization", true)}
      .adoptInto(reading);
}

void readMethod(const Arguments& arguments, JobReading& reading) {
  const std::string method = choiceOf(arguments, "finetuning_type", {"lora", "full", "freeze", "oft"}, reading);
  if (method == "lora") readAdapter(arguments, reading);
  if (method == "oft") reading.standsIn("finetuning_type", kOtherAdapter);
  if (method == "freeze")
    reading.standsIn("finetuning_type", "All layers are trained here. List the job's frozen ones in workload.frozen.");
  for (const char* key :
       {"quantization_bit", "adapter_name_or_path", "use_dora", "use_rslora", "loraplus_lr_ratio", "pissa_init"}) {
    if (method == "lora" || method == "oft" || !isInUse(arguments.flag(key))) continue;
    reading.error("needs_lora", arguments.pathOf(key), fmt::format("{} needs finetuning_type: lora.", key),
                  Fix{"Remove it", {Edit::remove(arguments.pathOf(key))}});
  }
  Words frozen;
  for (const auto& [key, part, byDefault] : {std::tuple("freeze_vision_tower", "vision", true),
                                             {"freeze_vision_tower", "audio", true},
                                             {"freeze_multi_modal_projector", "projector", true},
                                             {"freeze_language_model", "language", false}}) {
    if (arguments.isOn(key, byDefault)) frozen.emplace_back(part);
  }
  reading.adopt(keys::workload::frozen_parts, frozen);
  reading.adopt(keys::workload::random_weights, arguments.isOn("train_from_scratch"));
}

void readRows(const Arguments& arguments, JobReading& reading) {
  const std::string stage = choiceOf(arguments, "stage", {"sft", "pt", "rm", "ppo", "dpo", "kto"}, reading);
  if (stage != "sft" && stage != "pt") reading.standsIn("stage", kOtherLoss);
  const bool packsNeatly = arguments.isOn("neat_packing");
  const bool packs = arguments.isOn("packing", stage == "pt") || packsNeatly;
  readLength(arguments, "cutoff_len", 2048, !packs, reading);
  if (!packs && stage != "pt") reading.adopt(keys::workload::pad_to_multiple_of, 8);
  if (packsNeatly && stage != "sft") {
    reading.error("needs_sft", arguments.pathOf("neat_packing"), "neat_packing needs stage: sft.",
                  Fix{"Remove it", {Edit::remove(arguments.pathOf("neat_packing"))}});
  }
  if (packsNeatly) reading.leavesOut("neat_packing", kPacked);
}

void refuseUnknownKeys(const Arguments& arguments, JobReading& reading) {
  const JobView& job = arguments.job();
  std::vector<Path> unknown = arguments.account(keyRules(), reading);
  if (arguments.has("tensor_model_parallel_size"))  // under USE_MCA, it takes Megatron's keys too
    return reading.standsIn("tensor_model_parallel_size", "The job runs Megatron's own model.");
  // These keys are too new or too old for the releases of transformers that it runs on.
  for (const char* key : {"activation_checkpointing", "activation_checkpointing_kwargs", "evaluation_strategy"}) {
    if (arguments.has(key)) unknown.push_back({key});
  }
  const Words read{"torch_compile", "torch_compile_backend", "torch_compile_mode", "flash_attn",  "pure_bf16",
                   "cutoff_len",    "finetuning_type",       "lora_rank",          "lora_target", kNoCheckpointing};
  for (const Path& path : isCommandLine(job.dialect) ? std::vector<Path>() : unknown) {
    auto [hint, fix] = guessKey(job.root, {path.front()}, read);
    if (path.front() == "attn_implementation") hint = " Its key for that is flash_attn.";
    if (path.front() == "activation_checkpointing") fix = {"Remove it", {Edit::remove(path)}};
    if (path.front() == "evaluation_strategy") fix = {"Rename to eval_strategy", {Edit::rename(path, "eval_strategy")}};
    reading.error("unknown_key", {path.front()},
                  fmt::format("LLaMA-Factory refuses the key {}.{}", elided(path.front(), 60), hint), fix);
  }
}

JobReading read(const JobView& job) {
  const Arguments arguments(job, Parser::Plain);
  JobReading reading;
  reading.kind = "config";
  reading.takesOverrides = true;
  reading.command = "llamafactory-cli train " + job.fileForShell();
  if (job.namesFile) reading.cannotEdit = "This script only names the job's YAML file. Export into that file.";
  const accelerate::Launch launch = launchOf(arguments, reading);
  readCompile(arguments, launch, reading);
  readPrecision(arguments, launch, false, reading);
  // It loads the weights as they were saved, and casts those that it trains, unless pure_bf16 is on.
  const bool castsTrained = !arguments.isOn("pure_bf16");
  if (castsTrained && trainsAllWeights(arguments)) reading.adopt(keys::precision::weights, "float32");
  readOptimizer(arguments, "optim", kFusedAdamW, reading);
  const bool checkpoints = !arguments.isOn(kNoCheckpointing) || arguments.isOn("gradient_checkpointing");
  reading.adopt(keys::training::activation_checkpointing, checkpoints);
  if (checkpoints && arguments.flag("gradient_checkpointing") == Value(false)) {
    reading.warn("checkpointing_stays_on", arguments.pathOf("gradient_checkpointing"),
                 "LLaMA-Factory checkpoints whatever gradient_checkpointing says.",
                 Fix{"Turn it off", {Edit::set({kNoCheckpointing}, true)}});
  }
  checkSpellings(arguments, {"pure_bf16", kNoCheckpointing, "packing"}, false, reading);
  readModel(arguments, "model_name_or_path", "model_revision", reading);
  readFlashAttention(arguments, reading);
  readBatches(arguments, "per_device_train_batch_size", 8, reading);
  listIfNotTraining(arguments, false, reading);
  listCheckpointingOptions(arguments, reading);
  readRows(arguments, reading);
  readMethod(arguments, reading);
  refuseUnknownKeys(arguments, reading);
  suggestAlternatives({{keys::precision::autocast, "bfloat16"}}, reading);
  return reading;
}

void planCompiling(ExportPlan& plan) {
  planCompile({plan.job, Parser::Plain}, plan);
  refuseDynamoVariables(plan);
}

void planPrecision(ExportPlan& plan) {
  const Arguments arguments(plan.job, Parser::Plain);
  planAutocast(arguments, false, plan);
  planTf32(arguments, plan);
}

void planWeights(ExportPlan& plan) {
  const Arguments arguments(plan.job, Parser::Plain);
  const auto key = keys::precision::weights;
  const bool asSaved = plan.settings[key].isNull();
  if (!trainsAllWeights(arguments) || (!asSaved && plan.settings.get(key) != "float32"))
    return plan.unsupported(key, "LLaMA-Factory loads weights as they were saved, and casts trained ones to float32.");
  if (!plan.states(key)) return;
  arguments.put(plan, "pure_bf16", asSaved, false);
  plan.written(key, "pure_bf16");
}

void planAttention(ExportPlan& plan) {
  const auto key = keys::attention::implementation;
  const auto found = std::ranges::find(kAttention, plan.settings[key], &std::pair<std::string, Value>::second);
  if (found == kAttention.end()) return plan.unsupported(key, "flash_attn has no value for it.");
  if (!plan.states(key)) return;
  Arguments(plan.job, Parser::Plain).put(plan, "flash_attn", found->first, "auto");
  if (found->first == "fa2")
    plan.translated(key, "As flash_attn: fa2, which takes effect where flash-attn is installed.");
  plan.written(key, "flash_attn");
}

void planStep(ExportPlan& plan) {
  const Arguments arguments(plan.job, Parser::Plain);
  planOptimizer(arguments, "optim", kFusedAdamW, plan);
  const auto key = keys::training::activation_checkpointing;
  if (!plan.states(key)) return;
  const bool checkpoints = plan.settings.get(key);
  arguments.put(plan, kNoCheckpointing, !checkpoints, plan.isNew() ? Value() : Value(false));
  if (!checkpoints) arguments.put(plan, "gradient_checkpointing", false, false);
  plan.written(key, kNoCheckpointing);
}

}  // namespace
}  // namespace llamafactory

Target llamafactoryTarget() {
  return {.name = "llamafactory",
          .label = "LLaMA-Factory",
          .layouts = {{"config", "Training config", {FileFormat::Yaml, FileFormat::Json, FileFormat::Flags}}},
          .recognises = llamafactory::recognises,
          .claims = llamafactory::claims,
          .read = llamafactory::read,
          .planners = {llamafactory::planCompiling, llamafactory::planPrecision, llamafactory::planWeights,
                       llamafactory::planAttention, llamafactory::planStep},
          .limits = "LLaMA-Factory has no key for it.",
          .usage =
              [](std::string_view fileName, std::string_view, bool) {
                return fmt::format(
                    "# Merge these keys into your job, or choose Update to have that done in place.\n"
                    "llamafactory-cli train {}\n",
                    quoteForShell(fileName));
              },
          .launchers = {"llamafactory-cli train", "lmf train"},
          .takesAccelerateFile = true};
}

}  // namespace tb
