#include "core/targets/accelerate/accelerate_target.h"

#include <fmt/core.h>

#include "core/document/scalar.h"
#include "core/document/scripts/shell_words.h"
#include "core/targets/accelerate/launch.h"

namespace tb {
namespace accelerate {
namespace {

const Words kKeys = split(
    "compute_environment distributed_type mixed_precision use_cpu debug num_processes machine_rank num_machines "
    "gpu_ids "
    "main_process_ip main_process_port rdzv_backend same_network main_training_function enable_cpu_affinity fp8_config "
    "deepspeed_config fsdp_config parallelism_config megatron_lm_config mpirun_config downcast_bf16 tpu_name tpu_zone "
    "tpu_use_cluster tpu_use_sudo command_file commands tpu_vm tpu_env dynamo_config fp16 dynamo_backend",
    ' ');
const Words kDynamoKeys{"dynamo_backend", "dynamo_mode", "dynamo_use_fullgraph", "dynamo_use_dynamic",
                        "dynamo_use_regional_compilation"};
const Words kDistributedTypes = split(
    "NO MULTI_CPU MULTI_GPU MULTI_NPU MULTI_MLU MULTI_SDAA MULTI_MUSA MULTI_XPU MULTI_HPU MULTI_NEURON DEEPSPEED FSDP "
    "XLA MEGATRON_LM",
    ' ');
const Path kCheckpointing{"fsdp_config", "fsdp_activation_checkpointing"};

bool claims(const Value& root, Dialect dialect) {
  return !isCommandLine(dialect) && hasAnyKey(root, {"distributed_type", "compute_environment", "dynamo_config"});
}

/// Reports a bare `no`, which YAML reads as false. Returns whether it is one.
bool checkBareNo(const Placed& given, const char* meant, JobReading& reading) {
  if (given.value != Value(false)) return false;
  reading.error("word_is_flag", given.place,
                fmt::format("YAML reads a bare {} as false, on which Accelerate fails.", spelling(given.value)),
                Fix{"Quote it", {Edit::set(given.place, meant)}, true});
  return true;
}

void checkChoice(const Placed& given, const Words& choices, const std::string& word, JobReading& reading) {
  if (given.value.isNull() || checkBareNo(given, choices.front().c_str(), reading) || contains(choices, word)) return;
  const auto sameWord = std::ranges::find(choices, lowered(word), lowered);
  const auto guess = sameWord != choices.end() ? *sameWord : closest(word, choices);
  reading.error("unknown_value", given.place,
                fmt::format("{} must be {}, not {}.", given.place.back(), listed(choices, "or"), shown(given.value)),
                guess ? std::optional(Fix{"Use " + *guess, {Edit::set(given.place, *guess)}, sameWord != choices.end()})
                      : std::nullopt);
}

void checkKeys(const Value& root, JobReading& reading) {
  if (root["distributed_type"].isNull()) {
    reading.error("missing_key", {}, "Accelerate needs a distributed_type.",
                  Fix{"Use one device", {Edit::set({"distributed_type"}, "NO")}});
  }
  if (root["compute_environment"].text() == "AMAZON_SAGEMAKER") return;  // its keys are others
  for (const auto& entry : root.entries()) {
    if (contains(kKeys, entry.first)) continue;
    const auto [hint, fix] = guessKey(root, {entry.first}, kKeys);
    reading.error("unknown_key", {entry.first},
                  fmt::format("Accelerate refuses the key {}.{}", elided(entry.first, 60), hint), fix);
  }
  const Value& environment = root["compute_environment"];
  checkChoice({environment, {"compute_environment"}}, {"LOCAL_MACHINE", "AMAZON_SAGEMAKER"}, environment.text(),
              reading);
  if (const Value& ids = root["gpu_ids"]; ids.number()) {
    reading.error("wrong_type", {"gpu_ids"}, "Accelerate fails on gpu_ids that are a number and not a text.",
                  Fix{"Quote it", {Edit::set({"gpu_ids"}, spelling(ids))}, true});
  }
  const Value& kind = root["distributed_type"];
  checkChoice({kind, {"distributed_type"}}, kDistributedTypes, kind.text(), reading);
  if (contains(kDistributedTypes, kind.text()) && kind.text() != "NO" && !hasAnyKey(root, {"num_processes"})) {
    reading.warn("missing_key", {"distributed_type"}, "Without num_processes, the launcher needs --num_processes.",
                 Fix{"Use 2 processes", {Edit::set({"num_processes"}, 2)}});
  }
  for (const auto& [key, value] : root["dynamo_config"].entries()) {
    if (value.isNull() && (key.ends_with("use_fullgraph") || key.ends_with("use_regional_compilation"))) {
      reading.error("wrong_type", {"dynamo_config", key}, "Accelerate takes true or false here, not null.",
                    Fix{"Use false", {Edit::set({"dynamo_config", key}, false)}, true});
    }
    if (contains(kDynamoKeys, key) || contains(kDynamoKeys, "dynamo_" + key)) continue;
    const auto [hint, fix] = guessKey(root["dynamo_config"], {"dynamo_config", key}, kDynamoKeys);
    reading.warn("unknown_key", {"dynamo_config", key}, fmt::format("Accelerate ignores {}.{}", elided(key, 60), hint),
                 fix);
  }
}

JobReading read(const JobView& job) {
  const Value& root = job.root;
  const Launch launch = Launch::fromFile(root, true);
  JobReading reading;
  reading.kind = "config";
  reading.command = fmt::format("accelerate launch --config_file {} train.py", job.fileForShell());
  checkKeys(root, reading);
  const std::string precision = lowered(spelling(launch.mixedPrecision.value));
  checkChoice(launch.mixedPrecision, {"no", "fp16", "bf16", "fp8"}, precision, reading);
  if (!checkBareNo(launch.backend, "NO", reading)) launch.readCompile(job.context.capabilities, reading);
  if (precision == "fp16" || precision == "bf16")
    reading.adopt(keys::precision::autocast, precision, launch.mixedPrecision.place);
  reading.adopt(keys::precision::grad_scaler, precision == "fp16");
  if (root["distributed_type"].text() == "FSDP" && isInUse(valueAt(root, join(kCheckpointing, "."))))
    reading.adopt(keys::training::activation_checkpointing, true, kCheckpointing);
  reading.conditions.set(keys::workload::task, "training");  // most are, but the file fits inference too
  if (root["use_cpu"].isTrue()) reading.device = "cpu";
  listUnmodelled(root, "", reading);

  const Settings& settings = reading.settings;
  reading.normalized = Value::map({{"mixed_precision", precision.empty() ? "no" : precision},
                                   {"dynamo_backend", settings.compiles() ? settings[keys::compile::backend] : "no"},
                                   {"dynamo_mode", settings[keys::compile::mode]},
                                   {"dynamo_use_fullgraph", settings[keys::compile::fullgraph]},
                                   {"dynamo_use_dynamic", settings[keys::compile::dynamic]},
                                   {"dynamo_use_regional_compilation", settings.isChanged(keys::compile::scope)}});
  reading.suggest("eager", {{"compile", {}}});
  reading.suggest("compiled", {{"compile", {}}, {keys::compile::enabled, true}});
  reading.suggest("compiled-layers",
                  {{"compile", {}}, {keys::compile::enabled, true}, {keys::compile::scope, "layer"}});
  if (!settings.isChanged(keys::precision::autocast))
    reading.suggest("bf16", {{keys::precision::autocast, "bfloat16"}});
  return reading;
}

void planCompile(ExportPlan& plan) {
  const Settings& settings = plan.settings;
  Value current = plan.job.root;
  current.erasePath({"dynamo_backend"});
  const Launch launch = Launch::fromFile(current, true);
  const bool unchanged = std::ranges::all_of(settingsFields(), [&](const Field& field) {
    return field.section() != "compile" || settings.valueAt(field.key) == plan.before.settings.valueAt(field.key);
  });
  if (!unchanged || plan.isNew()) {
    plan.remove({"dynamo_backend"});  // it would replace the section
    std::string backend = settings.compiles() ? settings.get(keys::compile::backend) : "no";
    if (lowered(launch.backend.value.text()) != backend) {
      for (char& letter : backend) letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
      plan.set(launch.backend.place, backend);
    }
  }
  plan.written(keys::compile::enabled, "dynamo_backend");
  if (!settings.compiles()) return;
  if (!unchanged) {
    plan.setUnless("default", launch.mode.place, settings[keys::compile::mode]);
    plan.setUnless(false, launch.fullgraph.place, settings[keys::compile::fullgraph]);
    plan.setUnless(false, launch.regional.place, settings.isChanged(keys::compile::scope));
    const Value& dynamic = settings[keys::compile::dynamic];
    dynamic.isNull() ? plan.remove(launch.dynamic.place) : plan.set(launch.dynamic.place, dynamic);
  }
  plan.written(keys::compile::backend, "dynamo_backend");
  plan.written(keys::compile::mode, "dynamo_mode");
  plan.written(keys::compile::fullgraph, "dynamo_use_fullgraph");
  plan.written(keys::compile::dynamic, "dynamo_use_dynamic");
  if (settings.isChanged(keys::compile::scope))
    plan.translated(keys::compile::scope, std::string("As dynamo_use_regional_compilation. ") + kRegionalNote);
  plan.written(keys::compile::scope, "dynamo_use_regional_compilation");
}

void planPrecision(ExportPlan& plan) {
  const std::string& autocast = plan.settings.get(keys::precision::autocast);
  if (plan.states(keys::precision::autocast)) {
    plan.set({"mixed_precision"}, autocast.empty() ? "no" : autocast == "float16" ? "fp16" : "bf16");
    plan.written(keys::precision::autocast, "mixed_precision");
  }
  planLossScaling(plan, "Accelerate");
}

void planCheckpointing(ExportPlan& plan) {
  const auto key = keys::training::activation_checkpointing;
  if (plan.job.root["distributed_type"].text() != "FSDP") {
    plan.unsupported(key, "Accelerate checkpoints only under FSDP. Turn it on in the job's own file or code.");
  } else if (plan.states(key)) {
    plan.setUnless(false, kCheckpointing, plan.settings[key]);
    plan.written(key, kCheckpointing.back());
  }
}

}  // namespace
}  // namespace accelerate

Target accelerateTarget() {
  using namespace accelerate;
  return {.name = "accelerate",
          .label = "Accelerate",
          .layouts = {{"config", "Launcher config", {FileFormat::Yaml, FileFormat::Json}}},
          .claims = claims,
          .read = read,
          .planners = {planCompile, planPrecision, planCheckpointing},
          .limits = "An Accelerate file has no key for it.",
          .skeleton = [](const NewFile&) { return Value::map({{"distributed_type", "NO"}}); },
          .usage =
              [](std::string_view fileName, std::string_view, bool) {
                return fmt::format("accelerate launch --config_file {} train.py\n", quoteForShell(fileName));
              }};
}

}  // namespace tb
