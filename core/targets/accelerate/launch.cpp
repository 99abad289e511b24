#include "core/targets/accelerate/launch.h"

#include <fmt/core.h>

#include "core/document/scalar.h"
#include "core/settings/sections/compile_arguments.h"
#include "core/targets/compile_call.h"

namespace tb::accelerate {
namespace {

/// The compile backends that Accelerate accepts, in any letter case.
const Words kBackends{
    "no",          "eager",  "aot_eager", "inductor", "aot_ts_nvfuser",          "nvprims_nvfuser",     "cudagraphs",
    "ofi",         "fx2trt", "onnxrt",    "tensorrt", "aot_torchxla_trace_once", "torchxla_trace_once", "tvm",
    "hpu_backend", "neuron"};

/// Each member's name after `dynamo_` in a file, and in capitals after ACCELERATE_DYNAMO_.
constexpr std::pair<const char*, Placed Launch::*> kDynamoFields[] = {{"backend", &Launch::backend},
                                                                      {"mode", &Launch::mode},
                                                                      {"use_fullgraph", &Launch::fullgraph},
                                                                      {"use_dynamic", &Launch::dynamic},
                                                                      {"use_regional_compilation", &Launch::regional}};

/// The variables that shard a step or change its length, after ACCELERATE_.
const Words kStepVariables{"USE_FSDP", "USE_DEEPSPEED", "USE_MEGATRON_LM", "USE_PARALLELISM_CONFIG",
                           "GRADIENT_ACCUMULATION_STEPS"};

/// A switch as Accelerate reads it from a variable; null if it is unset.
Value asSwitch(const Value& value) {
  if (value.isNull()) return {};
  return parseSwitch(value).value_or(false);
}

}  // namespace

std::optional<bool> parseSwitch(const Value& value) {
  const std::string word = lowered(spelling(value));
  if (contains(Words{"y", "yes", "t", "true", "on", "1"}, word)) return true;
  if (contains(Words{"n", "no", "f", "false", "off", "0"}, word)) return false;
  return std::nullopt;
}

Launch Launch::fromFile(const Value& root, bool isJobFile) {
  const auto at = [&](const Path& path) {
    const Value* value = root.findPath(path);
    return Placed{value != nullptr ? *value : Value(), isJobFile ? path : Path()};
  };
  Launch launch{at({"mixed_precision"})};
  if (!hasAnyKey(root, {"mixed_precision"}) && isInUse(root["fp16"])) launch.mixedPrecision.value = "fp16";
  if (hasAnyKey(root, {"dynamo_backend"})) {  // the old spelling replaces the whole section
    launch.backend = at({"dynamo_backend"});
    return launch;
  }
  for (const auto& [name, member] : kDynamoFields) {
    const bool isBare = root["dynamo_config"].find(name) != nullptr;
    launch.*member = at({"dynamo_config", (isBare ? "" : "dynamo_") + std::string(name)});
  }
  return launch;
}

void Launch::applyVariables(const Value& variables, const Path& section, JobReading& reading) {
  for (const auto& [key, value] : variables.entries()) {
    if (!key.starts_with("ACCELERATE_")) continue;
    Placed placed{value, section};
    placed.place.push_back(key);
    const std::string name = lowered(key);
    if (name == "accelerate_mixed_precision") mixedPrecision = placed;
    if (contains(kStepVariables, key.substr(key.find('_') + 1)) && isInUse(value))
      reading.standsIn(join(placed.place, "."), "Accelerate then runs the step in a way that is not measured.");
    for (const auto& [field, member] : kDynamoFields) {
      if (name == std::string("accelerate_dynamo_") + field) this->*member = placed;
    }
  }
}

bool Launch::compiles() const {
  return !backend.value.isNull() && lowered(spelling(backend.value)) != "no";
}

void Launch::readCompile(const Capabilities& capabilities, JobReading& reading) const {
  if (!compiles()) return;
  const std::string name = lowered(backend.value.text());
  if (!contains(kBackends, name)) {
    const std::string guess = closest(name, kBackends).value_or("inductor");
    const Fix fix =
        respellAsNull(backend.value, backend.place).value_or(Fix{"Use " + guess, {Edit::set(backend.place, guess)}});
    reading.error("unknown_backend", backend.place,
                  fmt::format("Accelerate, which compiles this job, has no backend {}.", shown(backend.value)),
                  backend.place.empty() ? std::nullopt : std::optional(fix));
    return;
  }
  for (const Placed* one : {&fullgraph, &dynamic, &regional}) {
    if (one->value.isNull() || parseSwitch(one->value).has_value() || contains(one->value.text(), "$")) continue;
    reading.error("wrong_type", one->place, fmt::format("Accelerate takes true or false, not {}.", shown(one->value)),
                  one->place.empty() ? std::nullopt : std::optional(Fix{"Remove it", {Edit::remove(one->place)}}));
  }
  const CompileCall call{{}, name, mode.value, {}, asSwitch(fullgraph.value).isTrue(), asSwitch(dynamic.value)};
  const std::size_t first = reading.diagnostics.size();
  call.check(capabilities, reading);
  call.adoptInto(reading);
  const auto placeOf = [&](const Path& argument) {
    return (argument.back() == "mode" ? mode : argument.back() == "dynamic" ? dynamic : backend).place;
  };
  for (std::size_t index = first; index < reading.diagnostics.size(); ++index) {
    Diagnostic& found = reading.diagnostics[index];
    found.path = placeOf(found.path);
    for (Edit& edit : found.fix->edits) edit.path = placeOf(edit.path);
    if (std::ranges::count(found.fix->edits, Path(), &Edit::path) > 0) found.fix.reset();
  }
  for (auto& [key, place] : reading.places) {
    if (key.starts_with("compile.")) place = placeOf(place);
  }
  if (!asSwitch(regional.value).isTrue()) return;
  reading.adopt(keys::compile::scope, "layer", regional.place);
  reading.leavesOut(regional.place.empty() ? "dynamo_use_regional_compilation" : join(regional.place, "."),
                    std::string(kRegionalNote) + " Only the layers are compiled here.");
}

void listUnmodelled(const Value& root, const std::string& prefix, JobReading& reading) {
  using enum KeyRule::Effect;
  static const KeyRules kRules{
      {"compute_environment distributed_type mixed_precision use_cpu debug num_processes machine_rank num_machines "
       "gpu_ids main_process_ip main_process_port rdzv_backend same_network main_training_function mpirun_config "
       "tpu_* command_file commands fp16 downcast_bf16 enable_cpu_affinity dynamo_backend dynamo_mode "
       "dynamo_use_fullgraph dynamo_use_dynamic dynamo_use_regional_compilation dynamo_config.backend "
       "dynamo_config.mode dynamo_config.use_* "
       // These count only under their distributed_type or mixed_precision.
       "fp8_config deepspeed_config fsdp_config megatron_lm_config"},
      {"parallelism_config", ChangesStep, "The job splits each step over several devices."}};
  JobReading own;
  const std::string& kind = root["distributed_type"].text();
  if (contains(Words{"DEEPSPEED", "FSDP", "MEGATRON_LM", "XLA"}, kind)) {
    own.standsIn("distributed_type",
                 fmt::format("{} changes how each step runs, and one plain rank is measured.", kind));
  } else if (root["num_processes"].integer() > 1) {
    own.leavesOut("num_processes", "One rank is measured, without the averaging of gradients.");
  }
  if (root["mixed_precision"].text() == "fp8") own.standsIn("mixed_precision", "FP8 training cannot be measured.");
  accountForKeys(root, Dialect::PyYaml, kRules, {}, own);
  for (const UnmodelledKey& one : own.unmodelled)
    one.changesStep ? reading.standsIn(prefix + one.key, one.why) : reading.leavesOut(prefix + one.key, one.why);
}

}  // namespace tb::accelerate
