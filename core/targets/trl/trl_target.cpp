#include "core/targets/trl/trl_target.h"

#include <fmt/core.h>

#include "core/document/scalar.h"
#include "core/document/scripts/shell_words.h"
#include "core/targets/transformers/known_keys.h"
#include "core/targets/transformers/trainer.h"

namespace tb {
namespace trl {
namespace {

using namespace trainer;
using enum KeyRule::Effect;

const Words kOtherTrainers{"dpo", "grpo", "kto", "orpo", "rloo", "reward", "ppo"};
const Words kAttentionNames = split(
    "eager sdpa flash_attention_2 flash_attention_3 flash_attention_4 flash_attention_torch flex_attention varlen",
    ' ');
/// Keys that later releases renamed, with the first release that has only the new name.
constexpr std::tuple<const char*, const char*, int> kRenamed[] = {{"torch_dtype", "dtype", 1000},
                                                                  {"max_seq_length", "max_length", 20}};

const KeyRules kRules = withTrainerRules(
    {{"dataset_name dataset_config dataset_train_split dataset_test_split dataset_streaming ignore_bias_buffers "
      "datasets dataset_mixture streaming test_split_size trust_remote_code hub_model_revision chat_template "
      "chat_template_path "
      "dataset_text_field dataset_kwargs dataset_num_proc eos_token pad_token truncation_mode shuffle_dataset "
      "packing_strategy eval_packing bnb_4bit_quant_storage lora_r lora_alpha lora_dropout lora_target_modules "
      "lora_modules_to_save lora_task_type use_rslora use_dora bnb_4bit_quant_type use_bnb_nested_quant "
      "model_init_kwargs.trust_remote_code model_init_kwargs.use_cache model_init_kwargs.device_map env.ACCELERATE_* "
      "env.CUDA_VISIBLE_DEVICES env.WANDB_* env.HF_* env.TOKENIZERS_*"},
     {"env.*", Listed, "The job's environment variables are not set here."},
     {"completion_only_loss assistant_only_loss", Listed, "The loss is measured over all tokens, which may cost more."},
     {"router_aux_loss_coef", Listed, "The routers' auxiliary loss is not added."},
     {"padding_free", Listed, "Rows are padded here, where the job joins them."},
     {"model_init_kwargs.*", ChangesStep, kOtherModel},
     {"lora_target_parameters", ChangesStep, kOtherAdapter},
     {"activation_offloading", ChangesStep, kOffloaded},
     {"beta num_generations max_prompt_length max_completion_length reward_funcs reward_model_name_or_path use_vllm "
      "vllm_* precompute_ref_log_probs ref_model_init_kwargs desirable_weight undesirable_weight "
      "center_rewards_coefficient teacher_model_name_or_path",
      ChangesStep, "This belongs to a preference or reinforcement trainer, and only SFT's step can be measured."}});

bool recognises(const Value& root, Dialect dialect) {
  if (!hasAnyKey(root, {"model_name_or_path", "output_dir", "learning_rate", "per_device_train_batch_size"}))
    return false;
  // The Trainer's example scripts take a data set's name too, but no YAML, and they need do_train.
  const bool isMinimal = !isCommandLine(dialect) && hasAnyKey(root, {"model_name_or_path"}) &&
                         hasAnyKey(root, {"dataset_name", "datasets"}) &&
                         (hasAnyKey(root, {"packing"}) || !hasAnyKey(root, {"do_train", "block_size"}));
  return isMinimal || root["env"].isMap() ||
         hasAnyKey(root, {"use_peft", "dataset_mixture", "dataset_text_field", "dataset_num_proc", "packing_strategy",
                          "assistant_only_loss", "completion_only_loss", "padding_free", "model_init_kwargs",
                          "chat_template_path", "dataset_train_split", "num_generations", "max_prompt_length"});
}

/// The key that the file uses for a field that was renamed. An old name counts only in a release that has it.
const char* keyFor(const Arguments& arguments, std::string_view field) {
  const auto& [old, current, since] = field == "dtype" ? kRenamed[0] : kRenamed[1];
  return arguments.has(old) && !arguments.has(current) && arguments.job().context.release.before(since) ? old : current;
}

/// Where an argument of from_pretrained is: model_init_kwargs overrides the key of its own.
Path placeOfModelArgument(const Arguments& arguments, const char* key) {
  const Path inner{"model_init_kwargs", key};
  return arguments.root().findPath(inner) != nullptr ? inner : arguments.pathOf(key);
}

Value modelArgument(const Arguments& arguments, const char* key) {
  const Value own = arguments[key];
  const Value* inner = arguments.root().findPath({"model_init_kwargs", key});
  return inner != nullptr ? *inner : own;
}

void readWeights(const Arguments& arguments, JobReading& reading) {
  const char* key = keyFor(arguments, "dtype");
  const Value dtype = modelArgument(arguments, key);
  const Path place = placeOfModelArgument(arguments, key);
  const Words choices{"auto", "bfloat16", "float16", "float32"};
  reading.adopt(keys::precision::weights, arguments.root().findPath(place) == nullptr ? "float32" : dtype, place);
  if (dtype.isNull() || contains(choices, dtype.text())) return;
  const Value& meant = reading.settings[keys::precision::weights];
  reading.error("unknown_dtype", place, fmt::format("{} must be {}, not {}.", key, listed(choices, "or"), shown(dtype)),
                Fix{"Use " + (meant.isNull() ? "auto" : meant.text()),
                    {Edit::set(place, meant.isNull() ? Value("auto") : meant)},
                    !meant.isNull()});
}

void readAdapter(const Arguments& arguments, JobReading& reading) {
  const bool in4Bits = arguments.isOn("load_in_4bit");
  const bool in8Bits = arguments.isOn("load_in_8bit");
  if (in4Bits && in8Bits) {
    reading.error("two_quantizations", arguments.pathOf("load_in_8bit"),
                  "A model is loaded in 4 bits or in 8, not both.",
                  Fix{"Use 4 bits", {Edit::remove(arguments.pathOf("load_in_8bit"))}});
  }
  if (!arguments.isOn("use_peft")) {
    if (in4Bits || in8Bits)
      reading.standsIn(in4Bits ? "load_in_4bit" : "load_in_8bit", "A quantized model trains only with use_peft.");
    return;
  }
  if (in4Bits || in8Bits)
    reading.leavesOut("use_peft", "On a quantized base TRL keeps the adapters in bfloat16, and here they are float32.");
  const Value type = arguments["bnb_4bit_quant_type"];
  Lora{arguments.count("lora_r", reading).value_or(16),
       arguments.number("lora_alpha").value_or(32),
       arguments.number("lora_dropout").value_or(0.05),
       targetsOf(arguments["lora_target_modules"]),
       arguments.names("lora_modules_to_save"),
       arguments.isOn("use_dora"),
       arguments.isOn("use_rslora"),
       in4Bits   ? (type.isNull() ? "nf4" : type.text())
       : in8Bits ? "int8"
                 : "",
       arguments.isOn("use_bnb_nested_quant")}
      .adoptInto(reading);
}

void readRows(const Arguments& arguments, JobReading& reading) {
  const JobContext& context = arguments.job().context;
  const bool packs = arguments.isOn("packing");
  readLength(arguments, keyFor(arguments, "max_length"), 1024, !packs, reading);
  if (packs) return reading.leavesOut("packing", kPacked);
  const Value multiple = arguments["pad_to_multiple_of"];
  if (arguments.has("pad_to_multiple_of") && multiple.text() != "auto")
    return reading.adopt(keys::workload::pad_to_multiple_of, arguments.number("pad_to_multiple_of"));
  const int major = context.gpu() ? context.gpu()->capability / 10 : 0;
  const bool usesSdpa = contains(Words{"", "sdpa"}, reading.settings.get(keys::attention::implementation));
  if ((major == 9 || major == 10) && usesSdpa && !context.release.before(1000))
    reading.adopt(keys::workload::pad_to_multiple_of, 128);
}

void readLoss(const Arguments& arguments, JobReading& reading) {
  const Value loss = arguments["loss_type"];
  if (!loss.isNull() && !contains(Words{"nll", "chunked_nll"}, loss.text())) reading.standsIn("loss_type", kOtherLoss);
  const JobView& job = arguments.job();
  if (!job.context.release.before(1000)) reading.adopt(keys::workload::chunked_loss, true);
  // The command chooses the trainer, and a file need not show it.
  Words parts = split(replaced(replaced(lowered(arguments.root()["output_dir"].text()), '/', '-'), '_', '-'), '-');
  const auto other = std::ranges::find_if(kOtherTrainers, [&](const std::string& name) {
    return contains(job.text, "trl " + name) || (contains(parts, name) && !contains(parts, "sft"));
  });
  if (other != kOtherTrainers.end())
    reading.standsIn("trl " + *other, "The file speaks of this trainer, and only SFT's step can be measured.");
  reading.command =
      fmt::format("trl {} --config {}", other != kOtherTrainers.end() ? *other : "sft", job.fileForShell());
}

void checkKeys(const Arguments& arguments, JobReading& reading) {
  const JobView& job = arguments.job();
  for (const auto& [old, current, since] : kRenamed) {
    if (!arguments.has(old) || job.context.release.before(since)) continue;
    const Path path = arguments.pathOf(old);
    if (job.context.release.number == 0 && !arguments.has(current))
      reading.standsIn(old, "Only older releases of TRL read it. Rename it, or give yours with --target-version.");
    reading.warn("renamed_key", path,
                 fmt::format("Only older releases of TRL read {}; today's name is {}. Rename it, or give your release "
                             "with --target-version.",
                             old, current),
                 arguments.has(current) ? Fix{"Remove it", {Edit::remove(path)}}
                                        : Fix{fmt::format("Rename to {}", current), {Edit::rename(path, current)}});
  }
  const Words read{"torch_compile",
                   "torch_compile_backend",
                   "torch_compile_mode",
                   "dtype",
                   "attn_implementation",
                   "use_peft",
                   "max_length",
                   "activation_checkpointing",
                   "gradient_checkpointing",
                   "per_device_train_batch_size",
                   "gradient_accumulation_steps",
                   "model_name_or_path"};
  if (arguments.root()["model_init_kwargs"].isText())
    reading.standsIn("model_init_kwargs",
                     "It is not read from a text. Give dtype and attn_implementation by themselves.");
  KeyRules rules{
      {"model_init_kwargs.dtype model_init_kwargs.torch_dtype model_init_kwargs.attn_implementation "
       "model_init_kwargs.revision"}};
  rules.insert(rules.end(), kRules.begin(), kRules.end());
  rules.push_back({"torch_dtype max_seq_length", Listed, "This release of TRL does not read it."});
  rules.push_back({"*lora* *quant* *unsloth* *liger* *freeze* *flash*", ChangesStep,
                   "This is the script's own key, and seems to change the step."});
  for (const Path& path : arguments.account(rules, reading)) {
    if (path.size() > 1 || isCommandLine(job.dialect)) continue;
    const auto [hint, fix] = guessKey(job.root, path, read);
    reading.warn("unknown_key", path,
                 fmt::format("TRL's SFT has no {}, so it has no effect unless your script adds it.{}",
                             elided(path.back(), 60), hint),
                 fix);
  }
}

bool bf16ByDefault(const JobView& job) {
  return !job.context.release.before(19);
}

bool checkpointsByDefault(const JobView& job) {
  return !job.context.release.before(22);
}

JobReading read(const JobView& job) {
  const Arguments arguments(job, Parser::Argparse);
  JobReading reading;
  reading.kind = "config";
  reading.takesOverrides = true;
  accelerate::Launch launch = launchOf(arguments, reading, true);
  launch.applyVariables(job.root["env"], {"env"}, reading);
  if (arguments.has("env") && !job.root["env"].isMap())
    reading.error("wrong_type", {"env"}, "env must be a mapping of variables.",
                  Fix{"Remove it", {Edit::remove({"env"})}});
  readCompile(arguments, launch, reading);
  readPrecision(arguments, launch, bf16ByDefault(job), reading);
  readOptimizer(arguments, "optim", kFusedAdamW, reading);
  readCheckpointing(arguments, checkpointsByDefault(job), reading);
  checkSpellings(arguments, {"use_peft", "packing", "load_in_4bit", "load_in_8bit"}, false, reading);
  readModel(arguments, "model_name_or_path", "model_revision", reading);
  if (const Value revision = modelArgument(arguments, "revision"); revision.isText() && revision.text() != "main")
    reading.adopt(keys::workload::revision, revision);
  const Value attention = modelArgument(arguments, "attn_implementation");
  checkAttention(attention, placeOfModelArgument(arguments, "attn_implementation"), kAttentionNames, reading);
  readAttention(attention, placeOfModelArgument(arguments, "attn_implementation"), reading);
  readWeights(arguments, reading);
  readBatches(arguments, "per_device_train_batch_size", 8, reading);
  readRows(arguments, reading);
  readAdapter(arguments, reading);
  readLoss(arguments, reading);
  checkKeys(arguments, reading);
  const Settings& settings = reading.settings;
  reading.normalized.set("activation_checkpointing", settings[keys::training::activation_checkpointing]);
  suggestAlternatives({{keys::precision::autocast, "bfloat16"}}, reading);
  if (settings.get(keys::precision::autocast) == "bfloat16" && reading.conditions.isChanged(keys::workload::adapter))
    reading.suggest("bf16-base", {{keys::precision::weights, "bfloat16"}});
  return reading;
}

/// Writes what only Accelerate's variables carry into `env`, which a file has and a command line lacks.
void planVariables(ExportPlan& plan) {
  if (isCommandLine(plan.job.dialect)) return refuseDynamoVariables(plan);
  const Settings& settings = plan.settings;
  const auto pathOf = [](const char* name) { return Path{"env", std::string("ACCELERATE_DYNAMO_") + name}; };
  if (!settings.compiles()) return plan.remove(pathOf("BACKEND"));
  for (const auto& [key, name, value] :
       {std::tuple<std::string_view, const char*, Value>(keys::compile::fullgraph, "USE_FULLGRAPH",
                                                         settings[keys::compile::fullgraph]),
        {keys::compile::dynamic, "USE_DYNAMIC", settings[keys::compile::dynamic]},
        {keys::compile::scope, "USE_REGIONAL_COMPILATION", settings.isChanged(keys::compile::scope)}}) {
    if (key == keys::compile::fullgraph && value.isTrue() && !settings.isChanged(keys::compile::scope) &&
        !plan.job.context.release.before(1000)) {
      plan.unsupported(key, "TRL's fused loss cannot be compiled into one graph with the model. Use scope: layer.");
      continue;
    }
    const bool isSet = plan.job.root.findPath(pathOf(name)) != nullptr;
    if (settings.valueAt(key) != plan.before.settings.valueAt(key) || (isSet && !plan.before.settings.compiles()))
      value.isNull() ? plan.remove(pathOf(name)) : plan.set(pathOf(name), value);
    const std::string where = join(pathOf(name), ".");
    if (key == keys::compile::scope && value.isTrue())
      plan.translated(key, fmt::format("As {}. {}", where, accelerate::kRegionalNote));
    plan.written(key, where);
  }
}

void planCompiling(ExportPlan& plan) {
  planCompile({plan.job, Parser::Argparse}, plan);
  planVariables(plan);
}

void planPrecision(ExportPlan& plan) {
  const Arguments arguments(plan.job, Parser::Argparse);
  planAutocast(arguments, bf16ByDefault(plan.job), plan);
  planTf32(arguments, plan);
}

void planModel(ExportPlan& plan) {
  const Arguments arguments(plan.job, Parser::Argparse);
  const bool hasOldName = plan.job.context.release.before(23);
  for (const auto& [key, field, unset] :
       {std::tuple<std::string_view, const char*, Value>(keys::attention::implementation, "attn_implementation", {}),
        {keys::precision::weights, hasOldName ? "torch_dtype" : keyFor(arguments, "dtype"), "auto"}}) {
    if (!plan.states(key)) continue;
    const Value& wanted = plan.settings.valueAt(key);
    const Path place = placeOfModelArgument(arguments, field);
    if (wanted != plan.before.settings.valueAt(key) || arguments.isUnknown(field) || plan.isNew()) {
      const Value& value = wanted.isNull() ? unset : wanted;
      place.size() > 1 ? plan.set(place, value) : arguments.put(plan, field, value, {});
    }
    plan.written(key, join(place, "."));
  }
}

void planStep(ExportPlan& plan) {
  const Arguments arguments(plan.job, Parser::Argparse);
  planOptimizer(arguments, "optim", kFusedAdamW, plan);
  planCheckpointing(arguments, checkpointingKey(arguments), checkpointsByDefault(plan.job), plan);
}

}  // namespace
}  // namespace trl

Target trlTarget() {
  return {.name = "trl",
          .label = "TRL",
          .layouts = {{"config", "SFT config", {FileFormat::Yaml, FileFormat::Flags}}},
          .releases = {"0.15", "0.19", "0.22", "1.0"},
          .recognises = trl::recognises,
          .read = trl::read,
          .planners = {trl::planCompiling, trl::planPrecision, trl::planModel, trl::planStep},
          .limits = "TRL has no key for it.",
          .usage =
              [](std::string_view fileName, std::string_view, bool) {
                return fmt::format(
                    "# Merge these keys into your job, or choose Update to have that done in place.\n"
                    "trl sft --config {}\n",
                    quoteForShell(fileName));
              },
          .launchers = {"trl sft", "trl dpo", "trl grpo", "trl kto", "trl rloo", "trl reward"},
          .takesAccelerateFile = true};
}

}  // namespace tb
