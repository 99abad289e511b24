#include "core/targets/aitune/aitune_target.h"

#include <array>

#include <fmt/core.h>

#include "core/base/sha256.h"
#include "core/document/python_literal.h"
#include "core/settings/schema/lenient.h"
#include "core/settings/sections/compile_arguments.h"
#include "core/targets/aitune/other_backends.h"
#include "core/targets/compile_call.h"
#include "core/targets/key_rules.h"

namespace tb {
namespace {

constexpr const char* kEager = "TorchEagerBackend";
constexpr const char* kJit = "TorchInductorJitBackend";
constexpr const char* kAot = "TorchInductorAotBackend";
const Words kModes{"default", "reduce-overhead", "max-autotune", "max-autotune-no-cudagraphs"};

/// Each backend's fields and defaults, in AITune's declared order, on which the backend's hashed key depends.
const Value& aituneBackends() {
  static const Value kBackends = parseDocument(R"(
TorchEagerBackend: {autocast_enabled: false, autocast_dtype: null}
TorchInductorJitBackend:
  {fullgraph: false, dynamic: null, mode: null, options: null, autocast_enabled: false, autocast_dtype: null}
TorchInductorAotBackend: {inductor_configs: null}
TensorRTBackend:
  {use_dynamo, workspace_size, opset_version, optimization_level, compatibility_level, timing_cache, profiles, device,
   quantization_config, enable_tf32, use_cuda_graphs, max_cuda_graphs, cuda_graph_cache_policy}
TorchTensorRTJitBackend: {compile_config, fullgraph, dynamic, autocast_enabled, autocast_dtype}
TorchTensorRTAotBackend: {compile_config, pickle_protocol}
ONNXRuntimeBackend: {use_dynamo, execution_provider, opset_version}
TorchAOBackend: {fullgraph, dynamic, mode, quantization, quantization_config, filter_fn}
)")
                                     .root;
  return kBackends;
}

Words keysOf(const Value& mapping) {
  Words keys;
  for (const auto& entry : mapping.entries()) keys.push_back(entry.first);
  return keys;
}

/// A view of a backend file: either `{type, config}`, or AITune's own config.json, which is the config alone.
struct AituneBackend {
  explicit AituneBackend(const Value& root)
      : wrapped(hasAnyKey(root, {"type", "config"})),
        config(wrapped ? root["config"] : root),
        type(root["type"].text()) {
    if (wrapped) return;
    type = hasAnyKey(root, {"inductor_configs"})                          ? kAot
           : hasAnyKey(root, {"fullgraph", "dynamic", "mode", "options"}) ? kJit
                                                                          : kEager;
  }

  Path section() const { return wrapped ? Path{"config"} : Path{}; }
  Path pathOf(const std::string& field) const { return wrapped ? Path{"config", field} : Path{field}; }

  bool wrapped;
  const Value& config;
  std::string type;
};

bool recognises(const Value& root, Dialect dialect) {
  return !isCommandLine(dialect) && (contains(root["type"].text(), "Backend") ||
                                     hasAnyKey(root, {"autocast_enabled", "autocast_dtype", "inductor_configs"}));
}

Value normalized(const AituneBackend& backend) {
  Value config = aituneBackends()[backend.type];
  Words changed;
  for (const auto& [field, defaultValue] : aituneBackends()[backend.type].entries()) {
    const Value* given = backend.config.find(field);
    if (given == nullptr) continue;
    config.set(field, *given);
    if (*given == defaultValue || (defaultValue.isFlag() && given->number() == 0))
      continue;  // in Python, 0 equals False
    changed.push_back(field + "=" + (given->isText() ? given->text() : toPython(*given)));
  }
  return Value::map({{"config", config},
                     {"describe", fmt::format("{}({})", backend.type, join(changed, ","))},
                     {"key", backend.type + "_" + sha256(toPythonJson(config))}});
}

void checkConfig(const AituneBackend& backend, const Capabilities& capabilities, JobReading& reading) {
  const Value& config = backend.config;
  const Words fields = keysOf(aituneBackends()[backend.type]);
  for (const auto& [field, value] : config.entries()) {
    if (contains(fields, field)) continue;
    const auto [hint, fix] = guessKey(config, backend.pathOf(field), fields);
    reading.error("unknown_field", backend.pathOf(field),
                  fmt::format("{}Config has no field {}.{}", backend.type, elided(field, 60),
                              hint.empty() ? " It has " + listed(fields, "and") + "." : hint),
                  fix);
    reading.diagnostics.back().span = value.source().key;
  }
  if (contains(fields, "options") && !config["mode"].isNull() && !config["options"].isNull()) {
    reading.diagnostics.push_back(modeWithOptions(config["mode"], config["options"], backend.section(), capabilities));
  } else if (contains(fields, "mode") && !config["mode"].isNull()) {
    if (auto unknown = checkModeName(config["mode"], backend.pathOf("mode"), kModes))
      reading.diagnostics.push_back(*unknown);
  }
  const Value& provider = config["execution_provider"];
  if (!provider.isNull() && provider.text() != "cuda" && provider.text() != "tensorrt") {
    reading.error("unknown_value", backend.pathOf("execution_provider"),
                  "The execution provider must be cuda, tensorrt or null.");
  }
  if (backend.type != "TorchAOBackend") return;
  const Words schemes{"int8wo", "int8dq", "fp8wo", "fp8dq", "mxfp8dq", "nvfp4dq"};
  if (config["quantization_config"].isNull() ? !contains(schemes, config["quantization"].text())
                                             : !config["quantization"].isNull()) {
    reading.error("unknown_value", backend.pathOf("quantization"),
                  fmt::format("Give either quantization ({}) or quantization_config.", listed(schemes, "or")));
  }
}

/// Warns of invalid compile values, which AITune stores unchecked and fails on only when it builds the backend.
void warnAboutValues(const AituneBackend& backend, const Capabilities& capabilities, JobReading& reading) {
  JobReading later;
  if (backend.type == kJit) CompileCall::from(backend.config, backend.section()).check(capabilities, later);
  if (backend.type == kAot)
    later.diagnostics =
        checkOptions(backend.config["inductor_configs"], backend.pathOf("inductor_configs"), capabilities);
  for (Diagnostic& found : later.diagnostics) {
    if (found.code == "unknown_mode") continue;
    if (std::exchange(found.severity, Severity::Warning) == Severity::Error)
      found.message += " AITune takes it, but building the backend fails.";
    reading.diagnostics.push_back(std::move(found));
  }
}

void readAutocast(const AituneBackend& backend, const JobContext& context, JobReading& reading) {
  const Value& dtype = backend.config["autocast_dtype"];
  const Path path = backend.pathOf("autocast_dtype");
  const bool enabled = isTruthy(backend.config["autocast_enabled"]);
  warnAboutTruth(reading, backend.config["autocast_enabled"], backend.pathOf("autocast_enabled"));
  const Value known = coerce(*findField(settingsFields(), keys::precision::autocast), dtype).value_or(Value());
  if (!dtype.isNull() && !enabled) {
    reading.warn("autocast_disabled", path,
                 "A dtype has no effect while autocast_enabled is false, though it changes the key.",
                 Fix{"Use null", {Edit::set(path, {})}});
  } else if (!dtype.isNull() && dtype.text() != "torch." + known.text()) {
    const Value meant = known.isNull() ? Value() : Value("torch." + known.text());
    reading.warn("unknown_dtype", path,
                 fmt::format("Autocast takes torch.bfloat16, torch.float16 or null, not {}.", shown(dtype)),
                 Fix{"Use " + shown(meant), {Edit::set(path, meant)}, !known.isNull()});
  }
  // AITune tunes on a GPU unless it is told otherwise, and null means float16 there.
  const Value byDefault = context.onCpu() ? "bfloat16" : "float16";
  if (enabled) reading.adopt(keys::precision::autocast, dtype.isNull() ? byDefault : dtype, path);
}

JobReading read(const JobView& job) {
  const AituneBackend backend(job.root);
  const Capabilities& capabilities = job.context.capabilities;
  JobReading reading;
  reading.kind = "backend";
  reading.task = "inference";
  if (aituneBackends().find(backend.type) == nullptr) {
    const std::string guess = closest(backend.type, keysOf(aituneBackends())).value_or(kJit);
    reading.error("unknown_backend", {"type"}, fmt::format("type must be {}.", listed(keysOf(aituneBackends()), "or")),
                  Fix{"Use " + guess, {Edit::set({"type"}, guess)}});
    return reading;
  }
  if (!backend.config.isMap() && !backend.config.isNull()) {
    reading.error("wrong_type", {"config"}, "config must be a mapping of the backend's fields.");
    return reading;
  }
  checkConfig(backend, capabilities, reading);
  const bool torchAlone = contains(Words{kEager, kJit, kAot}, backend.type);
  reading.normalized = torchAlone ? normalized(backend) : Value::map({{"config", backend.config}});
  if (!torchAlone && !aitune::readOtherBackend(backend.type, backend.config, reading)) {
    reading.warn("not_supported", {"type"},
                 fmt::format("tunebench checks the fields of this {}, but cannot measure it.", backend.type));
    reading.standsIn("type", "This backend cannot be measured, so the plain model is.");
    return reading;
  }
  warnAboutValues(backend, capabilities, reading);
  readAutocast(backend, job.context, reading);
  if (backend.type == kJit) CompileCall::from(backend.config, backend.section()).adoptInto(reading);
  if (backend.type == kAot) reading.adopt("runtime", "aoti");
  static const KeyRules kRules{
      {"type mode fullgraph dynamic autocast_enabled autocast_dtype quantization execution_provider config.options "
       "config.compile_config"},
      {"config.*", KeyRule::Effect::Listed, "The backend is measured with its default for this."}};
  accountForKeys(job.root, job.dialect, kRules, {}, reading);
  Value::Map plain{{"compile", {}}, {"runtime", {}}, {"onnxruntime", {}}, {keys::precision::quantization, "none"}};
  reading.suggest("eager", plain);
  plain.emplace_back(keys::compile::enabled, true);
  if (backend.type != kJit) reading.suggest("compiled", plain);
  return reading;
}

void planCapture(ExportPlan& plan, const AituneBackend& backend) {
  const Settings& settings = plan.settings;
  for (const char* field : {"fullgraph", "dynamic"})
    plan.setUnless(aituneBackends()[kJit][field], backend.pathOf(field),
                   settings.valueAt(std::string("compile.") + field));
  plan.written(keys::compile::fullgraph, "fullgraph");
  if (settings[keys::compile::dynamic].isNull()) {
    plan.translated(keys::compile::dynamic,
                    "AITune treats null as true once its samples differ in shape, as its default batch sizes do.");
  }
  plan.written(keys::compile::dynamic, "dynamic");
}

void planInductor(ExportPlan& plan, const AituneBackend& backend) {
  const std::string& mode = plan.settings.get(keys::compile::mode);
  plan.unsupported(keys::compile::backend, "AITune compiles with Inductor or Torch-TensorRT.");
  if (contains(kModes, mode)) {
    planModeOrOptions(plan, backend.section());
    return;
  }
  plan.setUnless({}, backend.pathOf("mode"), {});
  plan.setMapping(backend.pathOf("options"), plan.job.context.capabilities.modeOptions[mode]);
  plan.translated(keys::compile::mode,
                  "AITune does not know this mode, so it is written as the options that it stands for.");
}

void plan(ExportPlan& plan) {
  const Settings& settings = plan.settings;
  const AituneBackend backend(plan.job.root);
  std::string type = aitune::otherBackendFor(settings);
  if (!type.empty() && !backend.wrapped) {
    for (const Field* field : settings.changedFields())
      plan.unsupported(field->key, fmt::format("This file cannot name {}. Export to a new one.", type));
    return;
  }
  if (type.empty()) type = settings.get(keys::runtime) == "aoti" ? kAot : settings.compiles() ? kJit : kEager;
  const auto has = [&](const char* field) { return aituneBackends()[type].find(field) != nullptr; };
  if (backend.wrapped) plan.set({"type"}, type);
  const bool bareAndOther = !backend.wrapped && backend.type != type;
  // A bare config has no `type`, so its fields must identify the backend.
  for (const auto& [field, defaultValue] : aituneBackends()[type].entries()) {
    if (bareAndOther && backend.config.find(field) == nullptr) plan.set(backend.pathOf(field), defaultValue);
  }
  if (type == kAot) plan.written("runtime", type);
  if (type != kAot) plan.written(keys::compile::enabled, type);
  if (has("fullgraph")) planCapture(plan, backend);
  if (type == kJit) planInductor(plan, backend);
  aitune::planOtherBackend(plan, type);
  if (!has("autocast_dtype")) plan.unsupported(keys::precision::autocast, "This backend has no autocast.");
  if (has("autocast_dtype") && (plan.states(keys::precision::autocast) || plan.isNew())) {
    const bool on = settings.isChanged(keys::precision::autocast);
    plan.set(backend.pathOf("autocast_enabled"), on);
    plan.set(backend.pathOf("autocast_dtype"),
             on ? Value("torch." + settings.get(keys::precision::autocast)) : Value());
    plan.written(keys::precision::autocast, "autocast_dtype");
  }
  for (const auto& entry : backend.config.entries()) {
    if (aituneBackends()[type].find(entry.first) == nullptr) plan.remove(backend.pathOf(entry.first));
  }
}

std::string usage(std::string_view fileName, std::string_view /*layout*/, bool /*training*/) {
  return fmt::format("import tunebench.aitune\n\nmodel = tunebench.aitune.tune(model, {}, dataset)\n",
                     toPython(fileName));
}

}  // namespace

Target aituneTarget() {
  return {.name = "aitune",
          .label = "NVIDIA AITune",
          .layouts = {{"backend", "Backend", {FileFormat::Yaml, FileFormat::Json}}},
          .recognises = recognises,
          .read = read,
          .planners = {plan},
          .limits = "AITune's backends have no field for it.",
          .skeleton = [](const NewFile&) { return Value::map({{"type", kEager}, {"config", Value::map()}}); },
          .usage = usage};
}

}  // namespace tb
