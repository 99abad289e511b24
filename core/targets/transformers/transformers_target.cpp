#include "core/targets/transformers/transformers_target.h"

#include <fmt/core.h>

#include "core/document/python_literal.h"
#include "core/document/scalar.h"
#include "core/targets/transformers/known_keys.h"
#include "core/targets/transformers/trainer.h"

namespace tb {
namespace trainer {
namespace {

const Words kFields{"torch_compile", "torch_compile_backend", "torch_compile_mode", "bf16", "fp16",
                    "tf32",          "bf16_full_eval",        "fp16_full_eval"};

bool recognises(const Value& root, Dialect dialect) {
  return hasAnyKey(root, {"torch_compile", "torch_compile_backend", "torch_compile_mode", "per_device_train_batch_size",
                          "per-device-train-batch-size", "output_dir", "model_name_or_path", "num_train_epochs",
                          "learning_rate"}) ||
         (!isCommandLine(dialect) && hasAnyKey(root, {"bf16", "fp16"}));
}

bool claims(const Value& root, Dialect /*dialect*/) {
  return !sectionOfArguments(root).empty();
}

/// The release whose defaults apply: the chosen one, or the last that had a key which the file uses.
Release releaseOf(const Arguments& arguments) {
  const Release chosen = arguments.job().context.release;
  return chosen.number == 0 && arguments.has("evaluation_strategy") ? Release{4050} : chosen;
}

const char* defaultOptimizer(const Arguments& arguments) {
  return releaseOf(arguments).before(4054) ? kPlainAdamW : kFusedAdamW;
}

void checkKeys(const Arguments& arguments, JobReading& reading) {
  const Path section = sectionOfArguments(arguments.root());
  const Value& mapping = *arguments.root().findPath(section);
  for (const auto& [key, value] : mapping.entries()) {
    const bool likeOurs = contains(lowered(key), "compile") || contains(kFields, lowered(key)) || key == "torchdynamo";
    const bool inScript = isCommandLine(arguments.job().dialect);
    if (!likeOurs || contains(kFields, inScript ? replaced(key, '-', '_') : key) ||
        arguments.isShellVariable(key, value) || contains(arguments.job().text, "${" + key + "}"))
      continue;
    const Path path = arguments.pathOf(key);
    auto [hint, fix] = guessKey(mapping, path, kFields);
    if (key == "torchdynamo")
      fix = {"Rename to torch_compile_backend", {Edit::rename(path, kFields[1])}, !arguments.has(kFields[1])};
    reading.warn("unknown_key", path,
                 fmt::format("TrainingArguments has no {}, so the parser rejects it unless the script adds it.{}",
                             elided(key, 60), hint),
                 fix);
  }
}

/// The file's key for the weights' dtype. It is not in TrainingArguments, but scripts commonly add it.
const char* weightsKey(const Arguments& arguments) {
  return arguments.has("dtype") ? "dtype" : "torch_dtype";
}

void readWeights(const Arguments& arguments, JobReading& reading) {
  const char* key = weightsKey(arguments);
  const bool loadsFloat32 = arguments[key].isNull() && releaseOf(arguments).before(5000);
  reading.adopt(keys::precision::weights, loadsFloat32 ? "float32" : arguments[key], arguments.pathOf(key));
  if (releaseOf(arguments).number != arguments.job().context.release.number) {
    reading.leavesOut("evaluation_strategy",
                      "Only transformers 4 has this key, so its defaults apply: float32 weights and unfused AdamW.");
  }
}

/// The lengths and the adapter are the script's own arguments, so they are read by the names that most scripts use.
void readScriptArguments(const Arguments& arguments, JobReading& reading) {
  const char* length = arguments.firstOf({"max_seq_length", "max_length", "model_max_length", "max_seq_len",
                                          "max_source_length", "seq_length", "block_size"});
  const bool hasFullRows = contains(Words{"seq_length", "block_size"}, length) || arguments.isOn("packing");
  readLength(arguments, length, {}, !hasFullRows, reading);
  if (!hasFullRows && arguments.isOn("pad_to_max_length")) reading.adopt(keys::workload::padding, "max_length");

  const char* rank = arguments.firstOf({"lora_rank", "lora_r"});
  const char* enabled = arguments.firstOf({"use_peft", "lora_enable", "use_lora"});
  const Lora lora{arguments.count(rank, reading).value_or(8), arguments.number("lora_alpha").value_or(8),
                  arguments.number("lora_dropout").value_or(0),
                  targetsOf(arguments.names(arguments.firstOf({"target_modules", "lora_target_modules"}))),
                  arguments.names(arguments.firstOf({"modules_to_save", "lora_modules_to_save"}))};
  if (!arguments.isOn(enabled, arguments.has(rank))) return;
  lora.adoptInto(reading);
  reading.leavesOut(arguments.has(rank) ? rank : enabled,
                    "The script's LoRA keys are taken as peft's, with peft's defaults for those that the file lacks.");
}

/// Hydra composes a config from the files in its `defaults` list.
void readHydraDefaults(const Arguments& arguments, JobReading& reading) {
  const Value defaults = arguments["defaults"];
  const auto isOwn = [](const Value& one) {
    return one.text() == "_self_" || (!one.entries().empty() && contains(one.entries().front().first, "hydra/"));
  };
  if (!std::ranges::all_of(defaults.items(), isOwn))
    reading.standsIn("defaults",
                     "Hydra adds other files to this one, which are not read. Give the output of --cfg job.");
}

JobReading read(const JobView& job) {
  const Arguments arguments(job, Parser::OmegaConf);
  JobReading reading;
  reading.kind = "arguments";
  reading.takesOverrides = isCommandLine(job.dialect);
  reading.command = "python train.py " + job.fileForShell();
  if (arguments.isNested() && isCommandLine(job.dialect))
    reading.cannotEdit = "This script only overrides a config's arguments. Export into that config.";
  const accelerate::Launch launch = launchOf(arguments, reading);
  readCompile(arguments, launch, reading);
  readPrecision(arguments, launch, false, reading);
  readOptimizer(arguments, "optim", defaultOptimizer(arguments), reading);
  readCheckpointing(arguments, false, reading);
  checkKeys(arguments, reading);
  const bool readByOmegaConf = arguments.hasReferences() || contains(job.text, "_target_");
  checkSpellings(arguments, {"bf16_full_eval", "fp16_full_eval"}, !readByOmegaConf, reading);
  const char* model =
      arguments.firstOf({"model_name_or_path", "pretrained_model_name_or_path", "model_id", "model_name"});
  readModel(arguments, model, "model_revision", reading);
  readAttention(arguments["attn_implementation"], arguments.pathOf("attn_implementation"), reading);
  readWeights(arguments, reading);
  readBatches(arguments, "per_device_train_batch_size", 8, reading);
  listIfNotTraining(arguments, true, reading);
  readScriptArguments(arguments, reading);
  readHydraDefaults(arguments, reading);
  if (const Value& name = arguments.root()["model"]["name"]; reading.model.empty() && !contains(name.text(), "$"))
    reading.model = name.text();
  arguments.account(scriptRules(), reading);
  suggestAlternatives({{keys::precision::autocast, "bfloat16"}}, reading);
  return reading;
}

void planCompiling(ExportPlan& plan) {
  planCompile({plan.job, Parser::OmegaConf}, plan);
  refuseDynamoVariables(plan);
}

void planPrecision(ExportPlan& plan) {
  const Arguments arguments(plan.job, Parser::OmegaConf);
  planAutocast(arguments, false, plan);
  planTf32(arguments, plan);
}

void planModel(ExportPlan& plan) {
  const Arguments arguments(plan.job, Parser::OmegaConf);
  for (const auto& [key, field] :
       {std::pair<std::string_view, const char*>(keys::attention::implementation, "attn_implementation"),
        {keys::precision::weights, weightsKey(arguments)}}) {
    const bool differs = plan.settings.valueAt(key) != plan.before.settings.valueAt(key);
    if (!arguments.has(field) && differs) {
      plan.unsupported(
          key,
          fmt::format("It is not one of the TrainingArguments, and the file has no {}. Pass it to from_pretrained.",
                      field));
    } else if (arguments.has(field) && plan.states(key)) {
      if (differs) arguments.put(plan, field, plan.settings.valueAt(key), {});
      plan.written(key, field);
    }
  }
}

void planStep(ExportPlan& plan) {
  const Arguments arguments(plan.job, Parser::OmegaConf);
  planOptimizer(arguments, "optim", defaultOptimizer(arguments), plan);
  planCheckpointing(arguments, checkpointingKey(arguments), false, plan);
}

std::string usage(std::string_view fileName, std::string_view /*layout*/, bool /*training*/) {
  return fmt::format(
      "(arguments,) = HfArgumentParser(TrainingArguments).parse_{}_file({})\ntrainer = Trainer(model, arguments, "
      "train_dataset=dataset)\n",
      lowered(fileName).ends_with(".json") ? "json" : "yaml", toPython(fileName));
}

}  // namespace
}  // namespace trainer

Target transformersTarget() {
  using namespace trainer;
  return {.name = "transformers",
          .label = "Hugging Face Trainer",
          .layouts = {{"arguments", "TrainingArguments", {FileFormat::Yaml, FileFormat::Json, FileFormat::Flags}}},
          .releases = {"4.0", "4.54", "5.0"},
          .recognises = recognises,
          .claims = claims,
          .read = read,
          .planners = {planCompiling, planPrecision, planModel, planStep},
          .limits = "TrainingArguments has no field for it. tunebench.apply can set it on the model.",
          .usage = usage,
          .takesAccelerateFile = true};
}

}  // namespace tb
