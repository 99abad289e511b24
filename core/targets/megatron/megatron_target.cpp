#include "core/targets/megatron/megatron_target.h"

#include <fmt/core.h>

#include "core/document/python_literal.h"
#include "core/document/scripts/shell_words.h"
#include "core/targets/key_rules.h"
#include "core/targets/megatron/place_reader.h"
#include "core/targets/parallel_sizes.h"

namespace tb {
namespace megatron {
namespace {

bool recognises(const Value& root, Dialect dialect) {
  const auto hasGraphKey = [](const Value& mapping) {
    return std::ranges::any_of(mapping.entries(), [](const auto& entry) {
      const std::string& key = entry.first;
      return key.size() > std::string_view("cuda_graph").size() &&
             (contains(key, "cuda_graph") || contains(key, "cuda-graph"));
    });
  };
  const Words fields{"num_moe_experts", "tensor_model_parallel_size", "pipeline_model_parallel_size"};
  return dialect == Dialect::Hydra || hasGraphKey(root) || hasGraphKey(root["model"]) || hasAnyKey(root, fields) ||
         hasAnyKey(root["model"], fields) ||
         hasAnyKey(root, {"MODEL_ARGS", "num_attention_heads", "num-layers", "micro-batch-size",
                          "tensor-model-parallel-size", "rerun_state_machine"});
}

/// Megatron builds its own model, so nearly all of a file describes something that a study cannot load.
void listUnmodelled(const JobView& job, JobReading& reading) {
  static const KeyRules kRules{
      {"*cuda_graph* micro_batch_size seq_length log_* *_log* eval_* save* load *_interval *_dir *_path *_file split "
       "tokenizer* tensorboard* wandb* lr lr_* min_lr weight_decay adam_* seed train_iters train_samples exit_* ckpt_* "
       "*rng* rerun_state_machine TEST_TYPE METRICS MODE nproc_per_node nnodes node_rank master_*"},
      {"*", KeyRule::Effect::Listed, "It applies to Megatron's own model and trainer."}};
  reading.standsIn("model", "Megatron builds a model of its own, and the one that you name is measured in its place.");
  std::set<std::string> read;
  for (const auto& [key, place] : reading.places) read.insert(join(place, "."));
  accountForKeys(job.root, job.dialect, kRules, read, reading);
}

JobReading read(const JobView& job) {
  const std::vector<Place> places = Place::allIn(job.root, job.dialect);
  JobReading reading = readPlace(places.front(), job).reading;
  for (std::size_t index = 1; index < places.size(); ++index) {
    const Diagnostics further = readPlace(places[index], job).reading.diagnostics;
    reading.diagnostics.insert(reading.diagnostics.end(), further.begin(), further.end());
  }
  const Place::Kind kind = places.front().kind;
  reading.kind = kind == Place::Kind::Config   ? "config"
                 : kind == Place::Kind::Bridge ? "bridge"
                 : kind == Place::Kind::Flags  ? "flags"
                                               : "model-args";
  reading.takesOverrides = kind == Place::Kind::Bridge || kind == Place::Kind::Flags;
  listUnmodelled(job, reading);
  reading.suggest("no-graphs", {{"cuda_graph", {}}});
  reading.suggest(
      "layer-graphs",
      {{"cuda_graph", {}}, {keys::cuda_graph::impl, reading.conditions.training() ? "transformer_engine" : "local"}});
  if (reading.conditions.training())
    reading.suggest("step-graph", {{"cuda_graph", {}}, {keys::cuda_graph::impl, "full_iteration"}});
  return reading;
}

/// Sets the other keys that CUDA graphs require, such as the RNG tracker. Returns those changed, to show the user.
Words planCompanions(ExportPlan& plan, const Place& place, const Value& fields, const GraphCapture& capture) {
  Words added;
  const auto need = [&](const char* dotted, bool value) {
    if (valueAt(plan.job.root, dotted) != Value(value)) added.push_back(fmt::format("{}: {}", dotted, value));
    plan.set(pathOf(dotted), value);
  };
  const bool wholeStep = capture.impl == "full_iteration";
  if (place.isFlags() && wholeStep && !fields[kNoNanCheck].isTrue()) {
    plan.edits.push_back(place.translate(Edit::set({kNoNanCheck}, true)));
    added.emplace_back("--no-check-for-nan-in-loss-and-grad");
  }
  if (place.kind != Place::Kind::Bridge || capture.impl == "none") return added;
  need("model.use_te_rng_tracker", true);
  need("rng.te_rng_tracker", true);
  if (wholeStep) need("rerun_state_machine.check_for_nan_in_loss", false);
  if (wholeStep) need("ddp.check_for_nan_in_grad", false);
  return added;
}

/// Turns back on the NaN checks that a full-iteration graph needed off. Returns the keys restored.
Words restoreNanChecks(ExportPlan& plan, const Place& place, const Value& fields) {
  Words restored;
  if (place.isFlags() && fields[kNoNanCheck].isTrue()) {
    plan.edits.push_back(place.translate(Edit::remove({kNoNanCheck})));
    restored.emplace_back("--no-check-for-nan-in-loss-and-grad");
  }
  for (const char* key : {"rerun_state_machine.check_for_nan_in_loss", "ddp.check_for_nan_in_grad"}) {
    if (place.kind != Place::Kind::Bridge || valueAt(plan.job.root, key) != Value(false)) continue;
    plan.set(pathOf(key), true);
    restored.emplace_back(key);
  }
  return restored;
}

void planGraphs(ExportPlan& plan) {
  const bool before018 = plan.job.context.release.before(18);
  const std::vector<Place> places = Place::allIn(plan.job.root, plan.job.dialect);
  Words companions, restored;
  for (const Place& place : places) {
    const PlaceReading old = readPlace(place, plan.job);
    GraphCapture capture = GraphCapture::of(plan.settings);
    // Without graphs these have no effect, so keep the user's values.
    if (capture.impl == "none")
      std::tie(capture.modules, capture.warmupSteps) = std::pair(old.capture.modules, old.capture.warmupSteps);
    if (plan.isNew()) plan.edits.push_back(place.translate(Edit::set({kImpl}, "none")));
    for (const Edit& edit : respell(old.fields, capture, place.isFlags(), before018))
      plan.edits.push_back(place.translate(edit));
    companions = planCompanions(plan, place, old.fields, capture);
    if (old.capture.impl == "full_iteration" && capture.impl != "full_iteration")
      restored = restoreNanChecks(plan, place, old.fields);
  }
  const auto named = [&](const char* field) {
    return places.front().isFlags() ? "--" + replaced(field, '_', '-') : join(places.front().pathOf(field), ".");
  };
  std::string impl = named(kImpl);
  if (before018 && plan.settings.get(keys::cuda_graph::impl) == "full_iteration")
    impl = "the impl local and the scope full_iteration";
  if (!companions.empty()) impl += fmt::format(", with {}, which it needs", listed(companions, "and"));
  if (!restored.empty()) impl += fmt::format(", with the check for NaN on again ({})", join(restored, ", "));
  plan.written(keys::cuda_graph::impl, impl);
  if (!plan.settings.isChanged(keys::cuda_graph::impl)) {
    for (const std::string& key : Words{keys::cuda_graph::modules, keys::cuda_graph::warmup_steps}) {
      if (plan.before.settings.isChangedAt(key))
        plan.translated(key, "Left in the file, where it has no effect without graphs.");
    }
    return;
  }
  plan.written(keys::cuda_graph::modules, named(before018 ? kOldModules : kModules));
  if (before018 && plan.settings.get(keys::cuda_graph::inference_scope) == "layer")
    plan.translated(keys::cuda_graph::inference_scope, "Left out, since it is what local does in this release.");
  plan.written(keys::cuda_graph::inference_scope, before018 ? "the scope full_iteration_inference" : named(kScope));
  plan.written(keys::cuda_graph::warmup_steps, named(kWarmup));
}

void planModel(ExportPlan& plan) {
  const Settings& settings = plan.settings;
  const std::string& weights = settings.get(keys::precision::weights);
  const Words kernels = settings.get(keys::attention::backends);
  const auto* kernel = std::ranges::find_if(kKernels, [&](const auto& names) { return kernels == Words{names.first}; });
  const std::vector<Place> places = Place::allIn(plan.job.root, plan.job.dialect);
  if (!places.front().isFlags()) {
    for (const std::string& key : Words{keys::precision::weights, keys::attention::backends})
      plan.unsupported(key, "In a config this is a Python object. The flags can carry it.");
    return;
  }
  for (const Place& place : places) {
    const auto set = [&](const char* field, const Value& value) {
      plan.edits.push_back(place.translate(Edit::set({field}, value)));
    };
    if (!weights.empty()) set("bf16", weights == "bfloat16");
    if (!weights.empty()) set("fp16", weights == "float16");
    if (kernel != std::end(kKernels)) set("attention_backend", kernel->second);
  }
  if (weights == "float32")
    plan.translated(keys::precision::weights, "Megatron's default, with neither --bf16 nor --fp16.");
  if (!weights.empty()) plan.written(keys::precision::weights, weights == "bfloat16" ? "--bf16" : "--fp16");
  if (kernel == std::end(kKernels)) {
    plan.unsupported(keys::attention::backends, "Megatron takes one kernel, of flash, cudnn and math.");
  } else {
    plan.translated(
        keys::attention::backends,
        fmt::format("As --attention-backend {}, which is Transformer Engine's kernel, not torch's.", kernel->second));
  }
}

Value skeleton(const NewFile& file) {
  if (file.layout == "model-args") return Value::map({{"MODEL_ARGS", Value::map()}});
  return file.layout == "bridge" ? Value::map({{"model", Value::map()}}) : Value::map();
}

std::string usage(std::string_view fileName, std::string_view layout, bool /*training*/) {
  if (layout == "config") {
    return fmt::format(
        "with open({}) as file:\n    config = TransformerConfig(**model_fields, **yaml.safe_load(file))\n",
        toPython(fileName));
  }
  if (layout == "bridge") return fmt::format("python pretrain.py --config-file {}\n", quoteForShell(fileName));
  return layout == "flags" ? "# Add these to the arguments of pretrain_gpt.py.\n"
                           : "# Merge these into the MODEL_ARGS of your model_config.yaml.\n";
}

}  // namespace
}  // namespace megatron

Target megatronTarget() {
  using namespace megatron;
  using enum FileFormat;
  return {.name = "megatron",
          .label = "Megatron-Core",
          .layouts = {{"config", "TransformerConfig", {Yaml, Json}},
                      {"flags", "Flags", {Flags}},
                      {"model-args", "MODEL_ARGS", {Yaml, Json}},
                      {"bridge", "Megatron-Bridge", {Yaml, Json, Flags}}},
          .releases = {"0.17", "0.18", "0.21"},
          .recognises = recognises,
          .read = read,
          .planners = {planGraphs, planModel, planParallelSizes},
          .limits = "Megatron has no such setting.",
          .skeleton = skeleton,
          .usage = usage,
          .sharding = ShardingSupport{.label = "Megatron", .position = 2, .planSizes = planParallelSizes}};
}

}  // namespace tb
