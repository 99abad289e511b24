// Reads the arguments that every job built on the Trainer has.

#include <cmath>

#include <fmt/core.h>

#include "core/base/error.h"
#include "core/document/python_literal.h"
#include "core/document/scalar.h"
#include "core/document/text_file.h"
#include "core/hardware/gpus.h"
#include "core/targets/transformers/known_keys.h"
#include "core/targets/transformers/trainer.h"

namespace tb::trainer {
namespace {

/// The Accelerate file that was given beside the job, or else the one that its script names; null if there is none.
Value accelerateFileOf(const Arguments& arguments, JobReading& reading) {
  const JobContext& context = arguments.job().context;
  const char* key = arguments.firstOf({"accelerate_config", "config_file"});
  const bool namesOne =
      arguments.has(key) && (contains(key, "accelerate") || contains(arguments.job().text, "accelerate"));
  if (!context.accelerate.isNull() || !namesOne) return context.accelerate;
  const fs::path file = context.folder / arguments[key].text();
  Value root = isFile(file) ? parseDocument(TextFile::read(file).text, Dialect::PyYaml).root : Value();
  if (root.isMap()) return root;
  reading.standsIn(key,
                   "This Accelerate file is not here, and it may compile or shard the job. Give it with --accelerate.");
  return {};
}

/// A mapping, which a command line gives as JSON.
Value mappingIn(const Value& given) {
  return given.isText() ? parseDocument(given.text(), Dialect::PyYaml).root : given;
}

/// Other names are not judged, since each release and framework adds optimizers.
bool isMisspeltAdamW(const std::string& name) {
  const Words variants{"adamw_torch_xla", "adamw_torch_npu_fused", "adamw_torch_4bit", "adamw_torch_8bit"};
  return contains(Words{"adam", "adamw", "adamw_fused", "fused_adamw"}, lowered(name)) ||
         (lowered(name).starts_with("adamw_t") && !contains(variants, name));
}

}  // namespace

accelerate::Launch launchOf(const Arguments& arguments, JobReading& reading, bool passesKeysOn) {
  const Value file = accelerateFileOf(arguments, reading);
  accelerate::Launch launch = accelerate::Launch::fromFile(file, false);
  if (!file.isNull()) accelerate::listUnmodelled(file, "accelerate:", reading);
  const bool inScript = isCommandLine(arguments.job().dialect);
  // The launcher sets every variable from its file, over those of the script.
  if (inScript && file.isNull()) launch.applyVariables(arguments.root(), {}, reading);
  if (passesKeysOn || (inScript && contains(arguments.job().text, "accelerate launch"))) {
    for (const auto& [flag, given] : {std::pair("mixed_precision", &launch.mixedPrecision),
                                      {"dynamo_backend", &launch.backend},
                                      {"dynamo_mode", &launch.mode},
                                      {"dynamo_use_fullgraph", &launch.fullgraph},
                                      {"dynamo_use_dynamic", &launch.dynamic},
                                      {"dynamo_use_regional_compilation", &launch.regional}}) {
      if (!arguments.has(flag)) continue;
      const Value value = arguments[flag];  // a switch takes none, so the script's name may follow it
      *given = {inScript && contains(flag, "_use_") ? Value(true) : value, arguments.pathOf(flag)};
    }
  }
  for (const char* key : {"nproc_per_node", "num_processes", "num_gpus"}) {
    const Value* count = arguments.root().findPath(arguments.pathOf(key));
    if (count != nullptr && spelling(*count) != "1")
      reading.leavesOut(key, "One rank is measured, without the averaging of gradients.");
  }
  return launch;
}

void readCompile(const Arguments& arguments, accelerate::Launch launch, JobReading& reading) {
  const Value backend = arguments["torch_compile_backend"];
  const Value mode = arguments["torch_compile_mode"];
  const bool asked = arguments.isOn("torch_compile");
  const bool enabled = asked || !backend.isNull() || !mode.isNull();
  const Value inForce = enabled && backend.isNull() ? "inductor" : backend;
  reading.normalized = Value::map({{"torch_compile", arguments.isUnknown("torch_compile") ? Value() : Value(enabled)},
                                   {"torch_compile_backend", inForce},
                                   {"torch_compile_mode", mode}});
  const bool byLauncher = !enabled && launch.compiles();
  if (enabled) launch.backend = {inForce, arguments.pathOf("torch_compile_backend")};
  if (!mode.isNull()) launch.mode = {mode, arguments.pathOf("torch_compile_mode")};
  if (launch.compiles() && !asked && arguments.has("torch_compile") && !arguments.isUnknown("torch_compile")) {
    const Fix remove{"Remove the backend and the mode",
                     {Edit::remove(arguments.pathOf("torch_compile_backend")),
                      Edit::remove(arguments.pathOf("torch_compile_mode"))}};
    reading.warn("compile_implied", arguments.pathOf("torch_compile"),
                 fmt::format("{} turns compiling on, whatever torch_compile says.",
                             byLauncher ? "Accelerate's backend" : "A backend or a mode"),
                 byLauncher ? std::nullopt : std::optional(remove));
  }
  launch.readCompile(arguments.job().context.capabilities, reading);
}

void readPrecision(const Arguments& arguments, const accelerate::Launch& launch, bool bf16ByDefault,
                   JobReading& reading) {
  for (const auto& [half, brain] : {std::pair("fp16", "bf16"), std::pair("fp16_full_eval", "bf16_full_eval")}) {
    if (!arguments.has(half) || !arguments.has(brain) || !arguments.isOn(half) || !arguments.isOn(brain)) continue;
    reading.error("fp16_and_bf16", arguments.pathOf(half),
                  fmt::format("At most one of {} and {} can be true.", half, brain),
                  Fix{fmt::format("Turn {} off", half), {Edit::remove(arguments.pathOf(half))}});
  }
  const bool fp16 = arguments.isOn("fp16");
  const bool bf16 = arguments.isOn("bf16", bf16ByDefault && !fp16);
  const std::string inForce = fp16 ? "fp16" : bf16 ? "bf16" : lowered(launch.mixedPrecision.value.text());
  if (inForce == "fp16" || inForce == "bf16")
    reading.adopt(keys::precision::autocast, inForce, fp16 || bf16 ? arguments.pathOf(inForce) : Path());
  if (inForce == "fp8") reading.standsIn("mixed_precision", kNoFp8);
  reading.adopt(keys::precision::grad_scaler, inForce == "fp16");
  reading.normalized.set("bf16", arguments.isUnknown("bf16") ? Value() : Value(bf16));
  reading.normalized.set("fp16", arguments.isUnknown("fp16") ? Value() : Value(fp16));
  readTf32(arguments, reading);
}

void readTf32(const Arguments& arguments, JobReading& reading) {
  const Value tf32 = arguments.flag("tf32");
  if (!tf32.isNull() && tf32.text() != "auto") reading.adopt(keys::precision::tf32, isTruthy(tf32));
  reading.normalized.set("tf32", reading.settings[keys::precision::tf32]);
  const auto& gpu = arguments.job().context.assumptions.gpu;
  if (gpu && gpu->capability < 80 && reading.settings[keys::precision::tf32].isTrue()) {
    reading.error("needs_newer_gpu", arguments.pathOf("tf32"),
                  fmt::format("The Trainer rejects tf32 on {}.", describe(*gpu)),
                  Fix{"Remove tf32", {Edit::remove(arguments.pathOf("tf32"))}});
  }
}

const char* plainImplementation(const JobContext& context) {
  return context.onCpu() ? "for_loop" : "foreach";
}

void readOptimizer(const Arguments& arguments, const char* key, const char* byDefault, JobReading& reading) {
  const std::string name = arguments[key].isNull() ? byDefault : spelling(arguments[key]);
  const std::string algorithm = name == "adamw_bnb_8bit" ? "adamw_8bit" : name;
  if (name == kFusedAdamW) {
    reading.adopt(keys::training::optimizer, "fused");
  } else if (name == kPlainAdamW) {
    reading.adopt(keys::training::optimizer, plainImplementation(arguments.job().context), arguments.pathOf(key));
  } else if (isMisspeltAdamW(name)) {
    const Path place = arguments.pathOf(key);
    const std::string guess = closest(name, Words{kPlainAdamW, kFusedAdamW}).value_or(kPlainAdamW);
    reading.error("unknown_value", place, fmt::format("The Trainer has no optimizer called {}.", elided(name, 60)),
                  Fix{"Use " + guess, {Edit::set(place, guess)}});
  } else if (contains(findField(studyFields(), keys::workload::optimizer)->choices, algorithm)) {
    reading.adopt(keys::workload::optimizer, algorithm);
  } else {
    reading.standsIn(join(arguments.pathOf(key), "."),
                     fmt::format("{} cannot be measured, so AdamW takes its place.", elided(name, 60)));
  }
  const double norm = arguments.number("max_grad_norm").value_or(1);
  if (norm > 0) reading.adopt(keys::workload::max_grad_norm, norm);
}

void readBatches(const Arguments& arguments, const char* sizeKey, int sizeByDefault, JobReading& reading) {
  reading.adopt(keys::workload::task, "training");
  if (arguments.has("ddp_backend") && arguments["ddp_backend"].text() == "nccl") reading.device = "cuda";
  if (arguments.isOn("use_cpu") || arguments.isOn("no_cuda")) reading.device = "cpu";
  if (reading.device == "cpu") reading.adopt(keys::workload::device, "cpu");
  reading.adopt(keys::workload::batch_size, arguments.count(sizeKey, reading).value_or(sizeByDefault));
  if (!arguments.has(sizeKey))
    reading.leavesOut(sizeKey, fmt::format("The file has none, so the default applies: {}.", sizeByDefault));
  reading.adopt(keys::workload::accumulation, arguments.count("gradient_accumulation_steps", reading).value_or(1));
}

void listIfNotTraining(const Arguments& arguments, bool trainsByDefault, JobReading& reading) {
  if (arguments.isOn("do_train", trainsByDefault)) return;
  if (arguments.has("do_train") || arguments.isOn("do_eval") || arguments.isOn("do_predict"))
    return reading.standsIn("do_train", "The job does not train, and a training step is measured.");
  reading.leavesOut("do_train", "The job trains only if its command adds this, which is assumed.");
}

void readLength(const Arguments& arguments, const char* key, std::optional<int> byDefault, bool pads,
                JobReading& reading) {
  std::optional<std::int64_t> length = arguments.count(key, reading);
  if (!arguments.has(key)) length = byDefault;
  reading.adopt(keys::workload::sequence_length, length);
  if (length && !arguments.has(key))
    reading.leavesOut(key, fmt::format("The file has none, so the default applies: {} tokens.", *length));
  if (pads) adoptPadding(reading);
}

void adoptPadding(JobReading& reading) {
  reading.adopt(keys::workload::padding, "longest");
  reading.leavesOut(keys::workload::min_sequence_length,
                    "The data is not read, so rows are assumed to have between an eighth of the length and all of it. "
                    "Set this and workload.sequence_length to your data's.");
}

void readModel(const Arguments& arguments, const char* nameKey, const char* revisionKey, JobReading& reading) {
  reading.model = arguments[nameKey].text();
  if (const Value revision = arguments[revisionKey]; !revision.isNull() && revision.text() != "main")
    reading.adopt(keys::workload::revision, spelling(revision));
}

void readAttention(const Value& name, const Path& place, JobReading& reading) {
  if (contains(findField(settingsFields(), keys::attention::implementation)->choices, name.text())) {
    reading.adopt(keys::attention::implementation, name, place);
  } else if (isInUse(name)) {
    reading.standsIn(join(place, "."), fmt::format("{} cannot be measured, so the model's own is.", shown(name)));
  }
}

void checkAttention(const Value& name, const Path& place, const Words& known, JobReading& reading) {
  if (name.isNull() || contains(known, name.text()) || name.text().find_first_of("/|") != std::string::npos) return;
  const std::string guess = name.text() == "flash"  ? "flash_attention_2"
                            : name.text() == "flex" ? "flex_attention"
                                                    : closest(name.text(), known).value_or("sdpa");
  reading.error("unknown_value", place, fmt::format("There is no attention called {}.", shown(name)),
                Fix{"Use " + guess, {Edit::set(place, guess)}});
}

const char* checkpointingKey(const Arguments& arguments) {
  return arguments.firstOf({"activation_checkpointing", "gradient_checkpointing"});
}

void readCheckpointing(const Arguments& arguments, bool byDefault, JobReading& reading) {
  const char* key = checkpointingKey(arguments);
  if (arguments.isOn(key, byDefault))
    reading.adopt(keys::training::activation_checkpointing, true, arguments.pathOf(key));
  listCheckpointingOptions(arguments, reading);
}

void listCheckpointingOptions(const Arguments& arguments, JobReading& reading) {
  const auto changesStep = [](const auto& option) {
    return isInUse(option.second) && !(option.first == "every_n_layers" && option.second == Value(1)) &&
           !contains(Words{"use_reentrant", "preserve_rng_state", "determinism_check", "debug"}, option.first);
  };
  for (const char* key : {"activation_checkpointing_kwargs", "gradient_checkpointing_kwargs"}) {
    const Value* given = arguments.root().findPath(arguments.pathOf(key));
    if (given != nullptr && std::ranges::any_of(mappingIn(*given).entries(), changesStep))
      reading.standsIn(key, "Checkpointing is measured for each whole layer, with nothing offloaded.");
  }
}

void checkSpellings(const Arguments& arguments, const Words& switches, bool readByPyYaml, JobReading& reading) {
  const bool inScript = isCommandLine(arguments.job().dialect);
  Words all{"torch_compile", "bf16", "fp16", "tf32", checkpointingKey(arguments)};
  all.insert(all.end(), switches.begin(), switches.end());
  for (const std::string& key : all) {
    const Value value = arguments.flag(key);
    if (!arguments.parsesTexts()) {
      warnAboutTruth(reading, value, arguments.pathOf(key));
    } else if (value.isText()) {
      reading.error("bad_flag_syntax", arguments.pathOf(key),
                    fmt::format("{}{} takes true or false, not {}.", inScript ? "--" : "", key, shown(value)));
    }
  }
  const Value* section = arguments.job().root.findPath(sectionOfArguments(arguments.job().root));
  for (const auto& [key, value] : inScript ? Value::Map() : section->entries()) {
    const Path path = arguments.pathOf(key);
    if (const Value meant = typeScalar(value.text());
        readByPyYaml && meant.isFloat() && !value.source().spelling.empty()) {
      reading.warn(
          "number_is_text", path,
          fmt::format("PyYAML reads {} as text, since it has no dot or no sign in its exponent.", value.text()),
          Fix{"Use " + shown(meant), {Edit::set(path, meant)}, true});
    } else if (key.ends_with("_strategy") && value == Value(false)) {
      reading.warn("word_is_flag", path, "YAML reads a bare no as false, which is not a strategy.",
                   Fix{"Quote it", {Edit::set(path, "no")}, true});
    }
  }
}

void suggestAlternatives(const Value::Map& bf16, JobReading& reading) {
  const Settings& settings = reading.settings;
  reading.suggest("eager", {{"compile", {}}});
  reading.suggest("compiled", {{"compile", {}}, {keys::compile::enabled, true}});
  if (!settings.isChanged(keys::precision::autocast) && !bf16.empty()) {
    reading.suggest("bf16", bf16);
    Value::Map both = bf16;
    both.emplace_back(keys::compile::enabled, true);
    reading.suggest("compiled-bf16", both);
  }
  if (settings.isChanged(keys::training::optimizer))
    reading.suggest("fused-adamw", {{keys::training::optimizer, "fused"}});
  reading.suggest("no-checkpointing", {{keys::training::activation_checkpointing, false}});
}

void Lora::adoptInto(JobReading& reading) const {
  const bool isWhole = std::abs(alpha) <= INT32_MAX && alpha == std::floor(alpha);
  Value adapter = Value::map({{"rank", rank}, {"alpha", isWhole ? Value(static_cast<int>(alpha)) : Value(alpha)}});
  if (dropout > 0) adapter.set("dropout", dropout);
  if (isTruthy(targets)) adapter.set("targets", targets);
  if (!modulesToSave.empty()) adapter.set("modules_to_save", modulesToSave);
  if (dora) adapter.set("use_dora", true);
  if (rslora) adapter.set("use_rslora", true);
  if (!quantization.empty()) adapter.set("quantization", quantization);
  if (doubleQuantization && quantization.ends_with('4')) adapter.set("double_quantization", true);
  reading.conditions.set(keys::workload::adapter, adapter);
}

Value targetsOf(const Value& given) {
  const Words names = given.isText() ? Words{given.text()} : given.texts();
  const bool isPattern = names.size() == 1 && names.front().find_first_of("-*+?|()[\\^$") != std::string::npos;
  return isPattern ? Value(names.front()) : Value(names);
}

}  // namespace tb::trainer
