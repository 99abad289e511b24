// Reads what a recipe trains, with what, and on which batches, and lists the keys that cannot be measured.

#include <fmt/core.h>

#include "core/document/python_literal.h"
#include "core/targets/automodel/recipe.h"
#include "core/targets/transformers/known_keys.h"
#include "core/targets/transformers/trainer.h"

namespace tb::automodel {
namespace {

using enum KeyRule::Effect;

const KeyRules kKeyRules{
    // Read here, in model_keys.cpp or in compile_section.cpp.
    {"recipe compile sdpa_method step_scheduler.* model._target_ model.pretrained_model_name_or_path model.torch_dtype "
     "model.attn_implementation model.revision model.force_hf model.use_liger_kernel distributed.strategy "
     "distributed.enable_compile distributed.autocast_dtype distributed.activation_checkpointing distributed.dp_size "
     "distributed.tp_size distributed.cp_size distributed.ep_size distributed.pp_size distributed.mp_policy "
     "peft._target_ peft.dim peft.alpha peft.dropout peft.use_dora peft.target_modules peft.match_all_linear "
     "optimizer._target_ optimizer.fused optimizer.foreach clip_grad_norm loss_fn packed_sequence "
     "freeze_config.freeze_embeddings freeze_config.freeze_vision_tower freeze_config.freeze_audio_tower "
     "freeze_config.freeze_language_model"},
    {"dist_env rng seed checkpoint ci benchmark wandb mlflow comet slurm skypilot k8s nemo_run lr_scheduler "
     "validation_* "
     "dataset datasets tokenizer processor trust_remote_code cache_dir token optimizer.* peft.lora_A_init"},
    {"dataloader", Listed, trainer::kNoLoader},
    {"peft.use_triton peft.dropout_position peft.lora_dtype peft.use_memory_efficient_lora", Listed,
     "peft's LoRA is measured, with float32 adapters, in place of Automodel's."},
    {"distributed.* fsdp", Listed, "One rank is measured."},
    {"model.use_sdpa_patching model.use_cache model.output_hidden_states", Listed,
     "It changes the model a little, which is measured without it."},
    {"model.backend", ChangesStep, "It chooses the kernels of Automodel's own model classes."},
    {"model.*", ChangesStep, trainer::kOtherModel},
    {"peft.* quantization qat", ChangesStep, trainer::kOtherAdapter},
    {"freeze_config.*", ChangesStep, "These modules are trained here. List the job's frozen ones in workload.frozen."},
    {"fp8", ChangesStep, trainer::kNoFp8},
    {"recipe_args teacher_model kd_* dllm", ChangesStep, trainer::kOtherLoss}};

/// The families for which Automodel 0.7 has classes of its own, as they appear in an architecture or a model's name.
const Words kOwnFamilies = split(
    "llama qwen qwq deepseek glm gemma4 gemma-4 gptoss gpt-oss kimi minimax mimo ministral mistral3 mistral4 nemotron "
    "baichuan bailing ernie bagel llavaonevision1_5 step3",
    ' ');

std::string lastName(const Value& target) {
  return split(target.text(), '.').back();
}

void readModelClass(const Recipe& recipe, const JobView& job, JobReading& reading) {
  for (const char* key : {"model.pretrained_model_name_or_path", "model.config.pretrained_model_name_or_path",
                          "model.config.name_or_path", "recipe_args.target_model_name_or_path"}) {
    if (reading.model.empty()) reading.model = recipe[key].text();
  }
  const std::string loader = recipe["model._target_"].text();
  reading.adopt(keys::workload::random_weights, loader.ends_with(".from_config"));
  reading.adopt(keys::workload::revision, recipe["model.revision"]);
  const std::string architecture = ModelFacts::fromName(reading.model, job.context.folder, {}).architecture;
  const std::string family = lowered(architecture.empty() ? reading.model : architecture);
  const bool hasOwnClass =
      std::ranges::any_of(kOwnFamilies, [&](const std::string& one) { return contains(family, one); });
  if (!loader.empty() && !contains(loader, "AutoModel")) {
    reading.standsIn("model._target_", "The recipe builds its model with this code, and the named model is measured.");
  } else if (contains(loader, "NeMoAuto") && hasOwnClass && !isTruthy(recipe["model.force_hf"])) {
    reading.standsIn("model._target_",
                     "Automodel has a class of its own for this model, unless force_hf is true. That of transformers "
                     "is measured.");
  }
  if (isTruthy(recipe["model.use_liger_kernel"])) {
    reading.standsIn("model.use_liger_kernel", trainer::kOtherKernels);
  } else if (contains(loader, "NeMoAuto") && !recipe.has("model.use_liger_kernel")) {
    reading.leavesOut("model.use_liger_kernel", "Automodel uses Liger's kernels wherever they are installed.");
  }
}

void readBatches(const Recipe& recipe, const JobView& job, JobReading& reading) {
  const auto firstSize = [&](std::initializer_list<const char*> keys) {
    const auto* found = std::ranges::find_if(keys, [&](const char* key) { return recipe[key].integer() > 0; });
    return found != keys.end() ? recipe[*found].integer() : std::nullopt;
  };
  const auto batch =
      firstSize({"dataloader.batch_size", "step_scheduler.local_batch_size", "recipe_args.micro_batch_size"});
  reading.adopt(keys::workload::batch_size, batch.value_or(1));
  if (!batch) reading.leavesOut("step_scheduler.local_batch_size", "The file has none, so the default applies: 1.");
  if (const auto whole = firstSize({"step_scheduler.global_batch_size"})) {
    const auto ranks =
        firstSize({"distributed.dp_size"}) ? firstSize({"distributed.dp_size"}) : job.context.assumptions.devices;
    const std::int64_t steps = *whole / batch.value_or(1) / ranks.value_or(1);
    reading.adopt(keys::workload::accumulation, steps);
    if (!ranks && steps > 1) {
      reading.leavesOut("step_scheduler.global_batch_size",
                        fmt::format("One device is assumed, which accumulates {} batches. Give --devices.", steps));
    }
  }
  const auto packed = firstSize({"packed_sequence.packed_sequence_size"});
  const auto length = firstSize({"dataset.seq_length", "dataset.seq_len", "dataset.max_length",
                                 "dataloader.collate_fn.max_length", "recipe_args.seq_length"});
  reading.adopt(keys::workload::sequence_length, packed ? packed : length);
  if (packed) return reading.leavesOut("packed_sequence", trainer::kPacked);
  const Value collater = recipe["dataloader.collate_fn"];
  if (lastName(collater.isMap() ? collater["_target_"] : collater) != "default_collater" ||
      contains(lowered(recipe["dataset._target_"].text()), "mock"))
    return;
  trainer::adoptPadding(reading);
  if (recipe["dataset.padding"].text() == "max_length") reading.adopt(keys::workload::padding, "max_length");
}

/// Automodel's wildcards over module paths, as the regular expression that peft takes.
Value adapterTargets(const Recipe& recipe) {
  if (isTruthy(recipe["peft.match_all_linear"])) return "all-linear";
  const Value given = recipe["peft.target_modules"];
  Words patterns = given.isText() ? Words{given.text()} : given.texts();
  if (patterns.empty()) patterns = {"*_proj"};
  if (!contains(join(patterns, ""), "*")) return patterns;
  for (std::string& pattern : patterns)
    pattern = contains(pattern, "*") ? join(split(pattern, '*'), ".*") : fmt::format("(.*\\.)?{}", pattern);
  return join(patterns, "|");
}

void readTrainedWeights(const Recipe& recipe, JobReading& reading) {
  if (recipe["peft"].isMap()) {
    trainer::Lora{.rank = recipe["peft.dim"].integer().value_or(8),
                  .alpha = recipe["peft.alpha"].number().value_or(32),
                  .dropout = recipe["peft.dropout"].number().value_or(0),
                  .targets = adapterTargets(recipe),
                  .dora = isTruthy(recipe["peft.use_dora"])}
        .adoptInto(reading);
  }
  const Value freezes = recipe["freeze_config"];
  Words frozen;
  for (const auto& [key, part] : {std::pair("freeze_embeddings", "embeddings"),
                                  {"freeze_vision_tower", "vision"},
                                  {"freeze_audio_tower", "audio"},
                                  {"freeze_language_model", "language"}}) {
    const bool byDefault = part == std::string_view("vision") && freezes.isMap() &&
                           !hasAnyKey(freezes, {"freeze_modules", "unfreeze_modules"});
    if (freezes[key].isNull() ? byDefault : isTruthy(freezes[key])) frozen.emplace_back(part);
  }
  reading.adopt(keys::workload::frozen_parts, frozen);
}

void readUpdate(const Recipe& recipe, JobReading& reading) {
  const std::string name = recipe["optimizer._target_"].text();
  const std::string algorithm = lowered(lastName(name));
  if (name.starts_with("torch.optim.") && contains(Words{"adamw", "adam", "sgd", "adagrad", "rmsprop"}, algorithm)) {
    reading.adopt(keys::workload::optimizer, algorithm);
    if (isTruthy(recipe["optimizer.foreach"])) reading.adopt(keys::training::optimizer, "foreach");
    if (recipe["optimizer.foreach"] == Value(false)) reading.adopt(keys::training::optimizer, "for_loop");
    if (isTruthy(recipe["optimizer.fused"])) reading.adopt(keys::training::optimizer, "fused");
  } else if (!name.empty()) {
    reading.standsIn("optimizer._target_", "This optimizer cannot be measured, so AdamW takes its place.");
  }
  if (!recipe.isFragment())
    reading.adopt(keys::workload::max_grad_norm, recipe["clip_grad_norm.max_norm"].number().value_or(1));

  const std::string loss = lastName(recipe["loss_fn._target_"]);
  const bool inChunks = loss == "FusedLinearCrossEntropy" || loss == "ChunkedCrossEntropy";
  reading.adopt(keys::workload::chunked_loss, inChunks);
  if (inChunks) reading.leavesOut("loss_fn", "The loss is computed in chunks here too, but with other kernels.");
  if (!loss.empty() && !loss.ends_with("CrossEntropy")) reading.standsIn("loss_fn", trainer::kOtherLoss);
  const std::string kind = recipe.className();
  const auto isKind = [&](const char* part) { return contains(kind, part); };
  if (isKind("Encoder") || isKind("Distill") || isKind("Diffusion")) reading.standsIn("recipe", trainer::kOtherLoss);
}

}  // namespace

void readWorkload(const Recipe& recipe, const JobView& job, JobReading& reading) {
  reading.adopt(keys::workload::task, "training");
  reading.command = "automodel " + job.fileForShell();
  if (recipe["dist_env.backend"].text() == "nccl") reading.device = "cuda";
  readModelClass(recipe, job, reading);
  readBatches(recipe, job, reading);
  readTrainedWeights(recipe, reading);
  readUpdate(recipe, reading);
  const Value checkpointing = recipe["distributed.activation_checkpointing"];
  reading.adopt(keys::training::activation_checkpointing, isTruthy(checkpointing));
  if (checkpointing.text() == "selective")
    reading.standsIn("distributed.activation_checkpointing", "Checkpointing is measured for each whole layer.");
  for (const char* key : {"distributed.tp_size", "distributed.cp_size", "distributed.ep_size", "distributed.pp_size"}) {
    if (recipe[key].number() > 1) reading.standsIn(key, trainer::kSharded);
  }
  accountForKeys(job.root, job.dialect, kKeyRules,
                 {"model.config._target_", "model.config.pretrained_model_name_or_path", "model.config.name_or_path"},
                 reading);
}

}  // namespace tb::automodel
