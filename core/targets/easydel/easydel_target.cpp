#include "core/targets/easydel/easydel_target.h"

#include <fmt/core.h>

#include "core/document/python_literal.h"
#include "core/settings/sections/mesh.h"
#include "core/targets/easydel/model_binding.h"
#include "core/targets/key_rules.h"
#include "core/targets/misspelt_keys.h"

namespace tb {
namespace {

const Words kMeshKeys{"axis_dims", "axis_names", "dcn_axis_dims"};
/// The values of attention.implementation, each with EasyDeL's name for it.
constexpr std::pair<const char*, const char*> kMechanisms[] = {
    {"eager", "vanilla"}, {"sdpa", "sdpa"}, {"flash_attention_2", "flash_attn2"}};

/// The paths of keys in either layout: from_pretrained's arguments are flat, and a job file has sections.
struct Places {
  explicit Places(const Value& root)
      : wrapped(root["config"].isMap()),
        isJob(wrapped || root["model"].isMap() || hasAnyKey(root, {"sharding", "loader", "base_config", "actions"})) {}

  Path at(const std::string& inJob, const std::string& inArguments) const {
    return pathOf(!isJob ? inArguments : wrapped ? "config." + inJob : inJob);
  }
  Path mesh(const std::string& key) const { return at("sharding." + key, "sharding_" + key); }
  Path mechanism() const { return at("base_config.values.attn_mechanism", "attn_mechanism"); }

  bool wrapped;
  bool isJob;
};

Value valueOr(const Value& root, const Path& path, const Value& defaultValue) {
  const Value* found = root.findPath(path);
  return found != nullptr && !found->isNull() ? *found : defaultValue;
}

bool recognises(const Value& root, Dialect dialect) {
  return !isCommandLine(dialect) &&
         (hasAnyKey(root, {"sharding_axis_dims", "sharding_axis_names", "sharding_dcn_axis_dims", "actions", "loader",
                           "base_config", "model_task"}) ||
          hasAnyKey(root["config"], {"model", "sharding", "loader"}) || hasAnyKey(root["model"], {"name_or_path"}));
}

class Reader {
 public:
  explicit Reader(const JobView& job) : job_(job), places_(job.root) {}

  JobReading read() {
    reading_.kind = places_.isJob ? "job" : "arguments";
    reading_.model = get(places_.at("model.name_or_path", "pretrained_model_name_or_path")).text();
    if (places_.isJob) checkJob();
    for (const std::string& key : kMeshKeys) warnAboutMisspeltKeys(job_.root, {join(places_.mesh(key), ".")}, reading_);
    readMesh();
    checkChoice(places_.at("platform.backend", "backend"), {"cpu", "gpu", "tpu", "tt"});
    checkChoice(places_.at("platform.platform", "platform"), {"jax", "triton", "pallas"});
    readAttention();
    if (places_.isJob) readDtypes();
    const Path task = places_.at("model.task", "model_task");
    checkBinding(ModelFacts::fromName(reading_.model, job_.context.folder, {}), get(task), task, places_.isJob,
                 reading_);
    reading_.standsIn("model",
                      "EasyDeL runs a JAX model of its own, and the transformers one is measured in its place.");
    static const KeyRules kRules{
        {"*name_or_path *axis_dims *axis_names attn_mechanism dtype param_dtype *task actions"},
        {"*", KeyRule::Effect::Listed, "It applies to EasyDeL's own model and trainer."}};
    accountForKeys(job_.root, job_.dialect, kRules, {}, reading_);
    return std::move(reading_);
  }

 private:
  const Value& get(const Path& path) const {
    static const Value kAbsent;
    const Value* found = job_.root.findPath(path);
    return found != nullptr ? *found : kAbsent;
  }
  Path inJob(const std::string& dotted) const { return places_.at(dotted, ""); }

  void checkJob() {
    if (reading_.model.empty() && !job_.context.fragment) {
      reading_.error("no_model", inJob("model.name_or_path"), "A job needs model.name_or_path: a Hub id or a folder.");
    }
    if (places_.wrapped && job_.json) {
      Fix unwrap{"Unwrap config", {}};
      for (const auto& [key, value] : job_.root["config"].entries()) unwrap.edits.push_back(Edit::set({key}, value));
      unwrap.edits.push_back(Edit::remove({"config"}));
      reading_.warn("json_is_wrapped", {"config"},
                    "eLargeModel rejects a .json file unless it holds the inside of config, unwrapped.", unwrap);
    } else if (places_.wrapped && !hasAnyKey(job_.root, {"actions"})) {
      reading_.warn("no_actions", {}, "easydel.scripts.elarge needs actions, though eLargeModel does not.",
                    Fix{"Add the validate action", {Edit::set({"actions"}, Words{"validate"})}});
    }
    for (const std::string& key : kMeshKeys) {
      const Path prefixed = inJob("sharding.sharding_" + key);
      if (job_.root.findPath(prefixed) == nullptr) continue;
      const bool free = job_.root.findPath(places_.mesh(key)) == nullptr;
      reading_.warn("unknown_key", prefixed,
                    fmt::format("In a job the key is {}, so this one is silently ignored.", key),
                    free ? Fix{"Rename to " + key, {Edit::rename(prefixed, key)}, true}
                         : Fix{"Remove it", {Edit::remove(prefixed)}});
    }
    for (const char* dotted : {"sharding.partition_rules", "loader.partition_rules"}) {
      if (get(inJob(dotted)).isNull()) continue;
      reading_.error("partition_rules_in_file", inJob(dotted),
                     "Partition rules pass EasyDeL's validation, but fail when the model loads. Give them in Python, "
                     "as PartitionSpecs.",
                     Fix{"Remove them", {Edit::remove(inJob(dotted))}});
    }
  }

  void readMesh() {
    const Settings defaults;
    const Value assumed = places_.isJob ? Value::list({1, 1, 1, -1, 1}) : defaults[keys::sharding::axis_dims];
    const Assumptions& assumptions = job_.context.assumptions;
    const MeshRequest request{valueOr(job_.root, places_.mesh("axis_dims"), assumed),
                              valueOr(job_.root, places_.mesh("axis_names"), defaults[keys::sharding::axis_names]),
                              get(places_.mesh("dcn_axis_dims")), assumptions.devices, assumptions.hosts};
    Mesh mesh = resolveMesh(request);
    for (Diagnostic& found : mesh.diagnostics) {
      found.path = places_.mesh(found.path.front());
      if (found.fix) found.fix->edits.front().path = found.path;
      reading_.diagnostics.push_back(std::move(found));
    }
    if (places_.isJob && get(places_.mesh("axis_dims")).isNull()) {
      reading_.warn("default_mesh", inJob("sharding"),
                    "Without axis_dims a job puts every device on tp, where from_pretrained puts them on fsdp.",
                    Fix{"Write that out", {Edit::set(places_.mesh("axis_dims"), assumed)}});
    }
    reading_.normalized = Value::map({{"sharding_axis_dims", mesh.dims}, {"sharding_axis_names", request.names}});
    reading_.adopt(keys::sharding::axis_dims, request.dims);
    reading_.adopt(keys::sharding::axis_names, request.names);
    reading_.adopt(keys::sharding::dcn_axis_dims, request.dcnDims);
  }

  void checkChoice(const Path& path, const Words& choices) {
    const Value& value = get(path);
    if (value.isNull() || contains(choices, value.text())) return;
    const auto guess = closest(value.text(), choices);
    reading_.warn(
        "unknown_value", path,
        fmt::format("{} should be {}, not {}.", path.back(), listed(choices, "or"), shown(value)),
        guess ? Fix{"Use " + *guess, {Edit::set(path, *guess)}} : Fix{"Use the default", {Edit::remove(path)}});
  }

  void readAttention() {
    const std::string& mechanism = get(places_.mechanism()).text();
    if (!contains(mechanism, "page") && !contains(mechanism, "decode") &&
        mechanism != "unified_attention") {  // those are for serving
      checkChoice(places_.mechanism(), {"vanilla", "auto", "sdpa", "cudnn", "flash_attn2", "cuda_flash_attn2", "ring",
                                        "blockwise", "blocksparse"});
    }
    for (const auto& [ours, theirs] : kMechanisms) {
      if (mechanism == theirs) reading_.adopt(keys::attention::implementation, ours);
    }
  }

  void readDtypes() {
    const Words known{"bf16", "bfloat16", "fp16", "float16", "f16", "fp32", "float32", "f32", "fp64", "float64", "f64"};
    for (const char* dotted : {"loader.dtype", "loader.param_dtype"}) {
      const Value& dtype = get(inJob(dotted));
      const std::string name = lowered(dtype.text());
      if (dtype.isNull() || contains(known, name) || contains(name, "fp8") || contains(name, "float8") ||
          contains(name, "fp4"))
        continue;
      const std::string guess = closest(name.substr(name.find('.') + 1), known).value_or("bf16");
      reading_.warn("unknown_dtype", inJob(dotted),
                    fmt::format("EasyDeL does not know {}, and silently uses float32.", shown(dtype)),
                    Fix{"Use " + guess, {Edit::set(inJob(dotted), guess)}});
    }
    const Value bf16("bf16");
    reading_.adopt(keys::precision::weights, valueOr(job_.root, inJob("loader.param_dtype"), bf16));
    reading_.adopt(keys::precision::autocast, valueOr(job_.root, inJob("loader.dtype"), bf16));
    if (reading_.settings[keys::precision::autocast] == reading_.settings[keys::precision::weights])
      reading_.adopt(keys::precision::autocast, {});
  }

  const JobView& job_;
  Places places_;
  JobReading reading_;
};

void planMesh(ExportPlan& plan) {
  const Places places(plan.job.root);
  const bool stated =
      std::ranges::any_of(kMeshKeys, [&](const std::string& key) { return plan.states("sharding." + key); });
  for (const std::string& key : kMeshKeys) {
    const Value& value = plan.settings.valueAt("sharding." + key);
    if (!stated && !plan.isNew()) break;
    // The sizes are always written, since the default of a job is not that of from_pretrained.
    const Value assumed =
        key == "axis_dims" || plan.isNew() ? Value() : plan.before.settings.valueAt("sharding." + key);
    plan.setUnless(value.isNull() ? Value() : assumed, places.mesh(key), value);
    plan.written("sharding." + key, join(places.mesh(key), "."));
  }
  plan.unsupported(keys::sharding::rules,
                   "Partition rules cannot come from a file. Export the sharding plan as Python instead.");
}

void planModel(ExportPlan& plan) {
  const Settings& settings = plan.settings;
  const Places places(plan.job.root);
  for (const auto& [ours, theirs] : kMechanisms) {
    if (settings.get(keys::attention::implementation) != ours) continue;
    plan.set(places.mechanism(), theirs);
    plan.written(keys::attention::implementation, fmt::format("attn_mechanism: {}", theirs));
  }
  const auto abbreviated = [&](std::string_view key) {
    return settings.valueAt(key).text() == "bfloat16"  ? "bf16"
           : settings.valueAt(key).text() == "float16" ? "fp16"
                                                       : "fp32";
  };
  const bool casts = settings.isChanged(keys::precision::autocast);
  if (!places.isJob) {
    for (const std::string& key : Words{keys::precision::autocast, keys::precision::weights})
      plan.unsupported(key, "Dtypes are JAX objects in from_pretrained. The job layout can carry them.");
    return;
  }
  if (settings.isChanged(keys::precision::weights)) {
    plan.set(places.at("loader.param_dtype", ""), abbreviated(keys::precision::weights));
    plan.written(keys::precision::weights, "loader.param_dtype");
  }
  if (casts || settings.isChanged(keys::precision::weights))
    plan.set(places.at("loader.dtype", ""), abbreviated(casts ? keys::precision::autocast : keys::precision::weights));
  if (casts)
    plan.translated(keys::precision::autocast,
                    "JAX has no autocast, so this is loader.dtype, in which the whole forward pass runs.");
}

Value skeleton(const NewFile& file) {
  if (file.layout == "arguments") return Value::map();
  const Value config =
      Value::map({{"model", Value::map({{"name_or_path", file.model.empty() ? Value() : Value(file.model)}})}});
  return file.format == FileFormat::Json ? config : Value::map({{"config", config}, {"actions", Words{"validate"}}});
}

std::string usage(std::string_view fileName, std::string_view layout, bool /*training*/) {
  if (layout == "job")
    return fmt::format("from easydel import eLargeModel\n\nmodel = eLargeModel({}).build_model()\n",
                       toPython(fileName));
  return fmt::format(
      "with open({}) as file:\n    config = AutoEasyDeLConfig.from_pretrained(name, **yaml.safe_load(file))\n",
      toPython(fileName));
}

}  // namespace

Target easydelTarget() {
  return {.name = "easydel",
          .label = "EasyDeL",
          .layouts = {{"arguments", "from_pretrained", {FileFormat::Yaml, FileFormat::Json}},
                      {"job", "Job file", {FileFormat::Yaml, FileFormat::Json}}},
          .recognises = recognises,
          .read = [](const JobView& job) { return Reader(job).read(); },
          .planners = {planMesh, planModel},
          .limits = "EasyDeL runs on JAX, which has no such setting.",
          .skeleton = skeleton,
          .usage = usage,
          .hasDeviceMesh = true,
          .sharding = ShardingSupport{.label = "EasyDeL job", .layout = "job", .needsModel = true, .needsDtype = true}};
}

}  // namespace tb
