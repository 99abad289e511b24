#include "core/targets/transformers/transformers_target.h"

#include <fmt/core.h>

#include "core/document/python_literal.h"
#include "core/document/scalar.h"
#include "core/hardware/gpus.h"
#include "core/settings/sections/compile_arguments.h"
#include "core/targets/compile_call.h"
#include "core/targets/transformers/training_step.h"

namespace tb {
namespace {

using trainer::put;
using trainer::switchOf;

const Words kFields{"torch_compile", "torch_compile_backend", "torch_compile_mode", "bf16", "fp16",
                    "tf32",          "bf16_full_eval",        "fp16_full_eval"};
/// The compile backends that Accelerate accepts, in any letter case.
const Words kBackends{
    "no",          "eager",  "aot_eager", "inductor", "aot_ts_nvfuser",          "nvprims_nvfuser",     "cudagraphs",
    "ofi",         "fx2trt", "onnxrt",    "tensorrt", "aot_torchxla_trace_once", "torchxla_trace_once", "tvm",
    "hpu_backend", "neuron"};

bool recognises(const Value& root, Dialect dialect) {
  return hasAnyKey(root, {"torch_compile", "torch_compile_backend", "torch_compile_mode", "per_device_train_batch_size",
                          "output_dir", "model_name_or_path", "num_train_epochs", "learning_rate"}) ||
         (!isCommandLine(dialect) && hasAnyKey(root, {"bf16", "fp16"}));
}

void checkKeys(const JobView& job, JobReading& reading) {
  for (const auto& [key, value] : job.root.entries()) {
    const bool likeOurs = contains(lowered(key), "compile") || contains(kFields, lowered(key)) || key == "torchdynamo";
    if (likeOurs && !contains(kFields, key)) {
      auto [hint, fix] = guessKey(job.root, {key}, kFields);
      if (key == "torchdynamo")
        fix = {
            "Rename to torch_compile_backend", {Edit::rename({key}, kFields[1])}, !hasAnyKey(job.root, {kFields[1]})};
      reading.warn("unknown_key", {key},
                   fmt::format("TrainingArguments has no {}, so the parser rejects it unless the script adds it.{}",
                               elided(key, 60), hint),
                   fix);
    } else if (isCommandLine(job.dialect)) {
      continue;
    } else if (const Value meant = typeScalar(value.text()); meant.isFloat() && !value.source().spelling.empty()) {
      reading.warn(
          "number_is_text", {key},
          fmt::format("PyYAML reads {} as text, since it has no dot or no sign in its exponent.", value.text()),
          Fix{"Use " + shown(meant), {Edit::set({key}, meant)}, true});
    } else if (key.ends_with("_strategy") && value == Value(false)) {
      reading.warn("word_is_flag", {key}, "PyYAML reads a bare no as false, which is not a strategy.",
                   Fix{"Quote it", {Edit::set({key}, "no")}, true});
    }
  }
  for (const char* field : {"torch_compile", "bf16", "fp16", "tf32", "bf16_full_eval", "fp16_full_eval"}) {
    const Value value = switchOf(job, field);
    if (!isCommandLine(job.dialect)) {
      warnAboutTruth(reading, value, {field});
    } else if (value.isText() && !contains(value.text(), "$")) {
      reading.error("bad_flag_syntax", {field}, fmt::format("--{} takes true or false, not {}.", field, shown(value)));
    }
  }
}

void readCompile(const JobView& job, JobReading& reading) {
  const Value& backend = job.root["torch_compile_backend"];
  const Value& mode = job.root["torch_compile_mode"];
  const bool asked = isTruthy(switchOf(job, "torch_compile"));
  const bool enabled = asked || !backend.isNull() || !mode.isNull();
  const std::string name = !enabled ? "no" : backend.isNull() ? "inductor" : lowered(backend.text());
  reading.normalized = Value::map({{"torch_compile", enabled},
                                   {"torch_compile_backend", enabled && backend.isNull() ? "inductor" : backend},
                                   {"torch_compile_mode", mode}});
  if (name == "no") return;
  if (!asked && job.root.find("torch_compile") != nullptr) {
    reading.warn("compile_implied", {"torch_compile"},
                 "A backend or a mode turns compiling on, whatever torch_compile says.",
                 Fix{"Remove the backend and the mode",
                     {Edit::remove({"torch_compile_backend"}), Edit::remove({"torch_compile_mode"})}});
  }
  if (!contains(kBackends, name)) {
    const std::string guess = closest(name, kBackends).value_or("inductor");
    reading.error("unknown_backend", {"torch_compile_backend"},
                  fmt::format("Accelerate, which compiles for the Trainer, has no backend {}.", shown(backend)),
                  respellAsNull(backend, {"torch_compile_backend"})
                      .value_or(Fix{"Use " + guess, {Edit::set({"torch_compile_backend"}, guess)}}));
    return;
  }
  const CompileCall call = CompileCall::from(Value::map({{"backend", name}, {"mode", mode}}), {});
  const std::size_t first = reading.diagnostics.size();
  call.check(job.context.capabilities, reading);
  call.adoptInto(reading);
  const auto prefix = [](Path& path) { path.back().insert(0, "torch_compile_"); };
  for (std::size_t index = first; index < reading.diagnostics.size(); ++index) {
    prefix(reading.diagnostics[index].path);
    for (Edit& edit : reading.diagnostics[index].fix->edits) prefix(edit.path);
  }
  for (auto& place : reading.places) prefix(place.second);
}

void readPrecision(const JobView& job, JobReading& reading) {
  const auto isOn = [&](const char* field) { return isTruthy(switchOf(job, field)); };
  for (const auto& [half, brain] : {std::pair("fp16", "bf16"), std::pair("fp16_full_eval", "bf16_full_eval")}) {
    if (!isOn(half) || !isOn(brain)) continue;
    reading.error("fp16_and_bf16", {half}, fmt::format("At most one of {} and {} can be true.", half, brain),
                  Fix{fmt::format("Turn {} off", half), {Edit::remove({half})}});
  }
  const Value tf32 = switchOf(job, "tf32");
  if (const auto& gpu = job.context.assumptions.gpu; gpu && gpu->capability < 80 && isOn("tf32")) {
    reading.error("needs_newer_gpu", {"tf32"}, fmt::format("The Trainer rejects tf32 on {}.", describe(*gpu)),
                  Fix{"Remove tf32", {Edit::remove({"tf32"})}});
  }
  if (isOn("bf16") || isOn("fp16"))
    reading.adopt(keys::precision::autocast, isOn("fp16") ? "fp16" : "bf16", {isOn("fp16") ? "fp16" : "bf16"});
  reading.adopt(keys::precision::grad_scaler, isOn("fp16"));
  if (!tf32.isNull()) reading.adopt(keys::precision::tf32, isTruthy(tf32));
  reading.normalized.set("bf16", isOn("bf16"));
  reading.normalized.set("fp16", isOn("fp16"));
  reading.normalized.set("tf32", reading.settings[keys::precision::tf32]);
}

/// The file's key for the weights' dtype. It is not in TrainingArguments, but scripts and TRL commonly add it.
const char* weightsKey(const Value& root) {
  return root.find("dtype") != nullptr ? "dtype" : "torch_dtype";
}

JobReading read(const JobView& job) {
  const Value& root = job.root;
  JobReading reading;
  reading.kind = "arguments";
  reading.takesOverrides = isCommandLine(job.dialect);
  readCompile(job, reading);
  readPrecision(job, reading);
  trainer::readTrainingStep(job, reading);
  checkKeys(job, reading);
  reading.model = root["model_name_or_path"].text();
  reading.adopt(keys::attention::implementation, root["attn_implementation"], {"attn_implementation"});
  reading.adopt(keys::precision::weights, root[weightsKey(root)], {weightsKey(root)});
  reading.adopt(keys::workload::task, "training");
  if (root["ddp_backend"].text() == "nccl") reading.device = "cuda";
  if (root["use_cpu"].isTrue() || root["no_cuda"].isTrue()) reading.device = "cpu";
  reading.adopt(keys::workload::batch_size,
                hasAnyKey(root, {"per_device_train_batch_size"}) ? root["per_device_train_batch_size"] : Value(8));
  for (const char* key : {"block_size", "max_seq_length", "max_length"}) {
    if (!root[key].isNull()) reading.adopt(keys::workload::sequence_length, root[key]);
  }
  reading.suggest("eager", {{"compile", {}}});
  reading.suggest("compiled", {{"compile", {}}, {keys::compile::enabled, true}});
  if (!reading.settings.isChanged(keys::precision::autocast)) {
    reading.suggest("bf16", {{keys::precision::autocast, "bfloat16"}});
    reading.suggest("compiled-bf16", {{keys::compile::enabled, true}, {keys::precision::autocast, "bfloat16"}});
  }
  if (job.root["optim"].text() == "adamw_torch") reading.suggest("fused-adamw", {{keys::training::optimizer, "fused"}});
  reading.suggest("no-checkpointing", {{keys::training::activation_checkpointing, false}});
  return reading;
}

void planCompile(ExportPlan& plan) {
  const Settings& settings = plan.settings;
  put(plan, "torch_compile", settings.compiles(), plan.isNew() ? Value() : Value(false));
  plan.written(keys::compile::enabled, "torch_compile");
  for (const auto& [key, field] : {std::pair(keys::compile::backend, "torch_compile_backend"),
                                   std::pair(keys::compile::mode, "torch_compile_mode")}) {
    const bool spelled = settings.isChangedAt(key) || (settings.compiles() && !plan.job.root[field].isNull());
    put(plan, field, spelled ? settings.valueAt(key) : Value(), {});
    plan.written(key, field);
  }
  plan.unsupported(keys::compile::fullgraph,
                   "TrainingArguments has no field for it. Start the job with ACCELERATE_DYNAMO_USE_FULLGRAPH=true.");
  plan.unsupported(
      keys::compile::dynamic,
      "TrainingArguments has no field for it. Start the job with ACCELERATE_DYNAMO_USE_DYNAMIC set to it.");
}

void planPrecision(ExportPlan& plan) {
  const Settings& settings = plan.settings;
  const std::string& autocast = settings.get(keys::precision::autocast);
  if (plan.states(keys::precision::autocast)) {
    put(plan, "bf16", autocast == "bfloat16", false);
    put(plan, "fp16", autocast == "float16", false);
    plan.written(keys::precision::autocast, autocast.empty()        ? "bf16 and fp16"
                                            : autocast == "float16" ? "fp16"
                                                                    : "bf16");
  }
  if (autocast == "float16") plan.written(keys::precision::grad_scaler, "part of fp16");
  if (autocast == "float16" && !settings.isChanged(keys::precision::grad_scaler) &&
      !plan.states(keys::precision::grad_scaler)) {
    std::erase_if(plan.outcomes, [](const Outcome& outcome) { return outcome.key == keys::precision::grad_scaler; });
    plan.translated(keys::precision::grad_scaler, "The Trainer always scales the loss under fp16.");
  }
  if (autocast != "float16")
    plan.unsupported(keys::precision::grad_scaler, "The Trainer scales the loss only under fp16.");
  if (plan.states(keys::precision::tf32)) {
    put(plan, "tf32", settings[keys::precision::tf32], {});
    plan.written(keys::precision::tf32, "tf32");
  }
}

void planModel(ExportPlan& plan) {
  for (const auto& [key, field] :
       {std::pair<std::string_view, const char*>(keys::attention::implementation, "attn_implementation"),
        {keys::precision::weights, weightsKey(plan.job.root)}}) {
    if (plan.job.root.find(field) == nullptr) {
      plan.unsupported(
          key,
          fmt::format("It is not one of the TrainingArguments, and the file has no {}. Pass it to from_pretrained.",
                      field));
    } else if (plan.states(key)) {
      if (plan.settings.valueAt(key) != plan.before.settings.valueAt(key))
        put(plan, field, plan.settings.valueAt(key), {});
      plan.written(key, field);
    }
  }
}

std::string usage(std::string_view fileName, std::string_view /*layout*/, bool /*training*/) {
  return fmt::format(
      "(arguments,) = HfArgumentParser(TrainingArguments).parse_{}_file({})\ntrainer = Trainer(model, arguments, "
      "train_dataset=dataset)\n",
      lowered(fileName).ends_with(".json") ? "json" : "yaml", toPython(fileName));
}

}  // namespace

Target transformersTarget() {
  return {.name = "transformers",
          .label = "Hugging Face Trainer",
          .layouts = {{"arguments", "TrainingArguments", {FileFormat::Yaml, FileFormat::Json, FileFormat::Flags}}},
          .recognises = recognises,
          .read = read,
          .planners = {planCompile, planPrecision, planModel, trainer::planTrainingStep},
          .limits = "TrainingArguments has no field for it. tunebench.apply can set it on the model.",
          .usage = usage};
}

}  // namespace tb
