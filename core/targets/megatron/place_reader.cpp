#include "core/targets/megatron/place_reader.h"

#include <fmt/core.h>

#include "core/document/python_literal.h"

namespace tb::megatron {
namespace {

class PlaceReader {
 public:
  PlaceReader(const Place& place, const JobView& job)
      : place_(place), job_(job), before018_(job.context.release.before(18)) {}

  PlaceReading read() {
    if (const Value* section = job_.root.findPath(place_.section);
        section != nullptr && !section->isMap() && !section->isNull()) {
      reading_.error("wrong_type", place_.section, fmt::format("{} must be a mapping.", place_.section.back()));
    }
    fields_ = place_.isFlags() ? readFlags(place_, job_, complete_, reading_) : readFields();
    if (constexpr const char* kLimit = "fine_grained_offloading_max_inflight_offloads";
        before018_ && fields_.find(kLimit) != nullptr) {
      add({.code = "not_in_release",
           .message = fmt::format("Release 0.17 has no {}.", kLimit),
           .path = {kLimit},
           .fix = Fix{"Remove it", {Edit::remove({kLimit})}}});
    }
    Spelling spelling = readSpelling(fields_, place_.isFlags(), before018_);
    capture_ = spelling.capture;
    if (!spelling.refusal && place_.isFlags()) spelling.refusal = checkCommandLine(capture_, fields_, job_);
    const bool readable = !spelling.refusal || spelling.refusal->code == "nan_check_on";
    if (!spelling.refusal) spelling.refusal = checkCapture(capture_, capturedJob());
    const Fix migration{before018_ ? "Use the spelling of 0.17" : "Use today's spelling",
                        respell(fields_, capture_, place_.isFlags(), before018_), true};
    std::ranges::stable_partition(spelling.outdated,
                                  [](const Diagnostic& one) { return one.severity == Severity::Error; });
    if (spelling.refusal && !hasErrors(spelling.outdated)) add(*spelling.refusal);
    for (Diagnostic& outdated : spelling.outdated) {
      if (readable) outdated.fix = migration;
      add(outdated);
    }
    if (!spelling.refusal) doubt();
    if (place_.kind == Place::Kind::Bridge && readable) checkBridge();
    adopt();
    return {std::move(fields_), std::move(capture_), std::move(reading_)};
  }

 private:
  Value readFields() {
    const Value& section = place_.section.empty() ? job_.root : job_.root[place_.section.front()];
    const Words known{kImpl,
                      kModules,
                      kOldModules,
                      kScope,
                      kWarmup,
                      kOldLocal,
                      kOldExternal,
                      "cuda_graph_use_single_mempool",
                      "cuda_graph_retain_backward_graph"};
    const Words later{"cuda_graph_pair_hybrid_layers", "cuda_graph_thd_max_packed_sequences"};
    for (const auto& [key, value] : section.entries()) {
      const std::string name = replaced(lowered(key), '-', '_');
      if (contains(known, key) || !contains(name, "graph") || (job_.context.release.from(20) && contains(later, key)))
        continue;
      if (!name.starts_with("cuda_graph") && !closest(name, known)) continue;
      const auto [hint, fix] = guessKey(section, place_.pathOf(key), known);
      reading_.error("unknown_field", place_.pathOf(key),
                     fmt::format("TransformerConfig has no field {}.{}", elided(key, 60), hint), fix);
      reading_.diagnostics.back().span = value.source().key;
    }
    for (const char* field : {kOldLocal, kOldExternal}) warnAboutTruth(reading_, section[field], place_.pathOf(field));
    if (section.find(kWarmup) != nullptr && !section[kWarmup].isInteger()) {
      reading_.warn("wrong_type", place_.pathOf(kWarmup), "The warm-up steps should be a whole number.",
                    Fix{"Use 3", {Edit::set(place_.pathOf(kWarmup), 3)}});
    }
    return section.isMap() ? section : Value::map();
  }

  /// The job to validate. Bridge's overrides and new files are merged over an unseen job, so absent fields are unknown.
  CapturedJob capturedJob() const {
    const bool partial = !complete_ || job_.context.fragment || place_.kind == Place::Kind::Bridge;
    CapturedJob job{fields_, complete_ && (!partial || fields_.find("num_moe_experts") != nullptr), before018_};
    for (const char* field : {"attention_dropout", "hidden_dropout"}) {
      if (partial && fields_.find(field) == nullptr) job.fields.set(field, 0.0);
    }
    if (job_.context.release.from(21) && fields_.find("moe_token_dispatcher_type") == nullptr)
      job.fields.set("moe_token_dispatcher_type", "alltoall");
    return job;
  }

  /// Adds a diagnostic, translating the field names in its path and fix into the file's keys.
  void add(Diagnostic found) {
    const auto written = [&](std::string field) {
      const auto isAbsent = [&](const char* name) { return field == name && fields_.find(name) == nullptr; };
      if (isAbsent(kModules) && (before018_ || !fields_[kOldModules].isNull())) return std::string(kOldModules);
      for (const char* old : {kOldLocal, kOldExternal, kOldModules, kModules}) {
        if (isAbsent(kImpl) && isTruthy(fields_[old])) field = old;
      }
      return field;
    };
    found.path = place_.pathOf(written(found.path.front()));
    if (job_.root.findPath(found.path) == nullptr) found.path = place_.pathOf(written(kImpl));
    if (found.fix) {
      for (Edit& edit : found.fix->edits) {
        if (edit.path.size() > 1) continue;  // an environment variable, already a file path
        if (!found.fix->safe && edit.path.front() == kModules) edit.path = {written(kModules)};
        edit = place_.translate(edit);
      }
    }
    reading_.diagnostics.push_back(std::move(found));
  }

  void doubt() {
    if (auto doubted = warnAboutCapture(capture_, fields_)) add(std::move(*doubted));
    if (!place_.isFlags()) return;
    for (Diagnostic& found : checkFurther(capture_, fields_, job_)) add(std::move(found));
  }

  /// Requires a key to have a value: an error if the file contradicts it, a warning if it is left to the recipe.
  void require(const char* code, const char* dotted, bool needed, const char* why) {
    const Value& given = valueAt(job_.root, dotted);
    if (given == Value(needed)) return;
    const std::string message = fmt::format("{} {}: {}.", why, dotted, needed);
    const Fix fix{fmt::format("Set it to {}", needed), {Edit::set(tb::pathOf(dotted), needed)}};
    given.isNull() ? reading_.warn(code, place_.pathOf(kImpl), message, fix)
                   : reading_.error(code, tb::pathOf(dotted), message, fix);
  }

  void checkBridge() {
    if (capture_.impl == "none") return;
    if (capture_.impl == "local" && !before018_ && (!capture_.modules.empty() || capture_.inferenceScope.empty())) {
      add({.code = "bridge_local_training",
           .message = "Megatron-Bridge rejects local graphs in training. It takes them only with no modules and an "
                      "inference scope.",
           .path = {kImpl},
           .fix =
               Fix{"Use transformer_engine", {Edit::set({kImpl}, "transformer_engine"), Edit::remove({kOldLocal})}}});
    }
    require("rng_tracker_off", "model.use_te_rng_tracker", true, "In Megatron-Bridge, CUDA graphs need");
    if (capture_.impl == "full_iteration")
      require("nan_check_on", "rerun_state_machine.check_for_nan_in_loss", false,
              "A graph of the whole iteration needs");
    if (capture_.impl == "local" || !valueAt(job_.root, "dataset.packed_sequence_specs").isMap()) return;
    require("packed_data_varies", "dataset.dataset_kwargs.pad_to_max_length", true, "Graphs of packed data need");
    if (capture_.modules.empty() || capture_.has("attn")) {
      require("packed_data_varies", "dataset.packed_sequence_specs.pad_cu_seqlens", true,
              "Graphs of attention on packed data need");
    }
  }

  void adopt() {
    const GraphCapture inForce = capture_.withModulesInForce();
    reading_.normalized = Value::map({{kImpl, inForce.impl},
                                      {kModules, inForce.modules},
                                      {kScope, inForce.scopeInForce()},
                                      {kWarmup, inForce.warmupSteps}});
    if (capture_.impl != "none") {
      reading_.adopt(keys::cuda_graph::impl, capture_.impl, place_.pathOf(kImpl));
      reading_.adopt(keys::cuda_graph::modules, capture_.modules);
      reading_.adopt(keys::cuda_graph::inference_scope, capture_.inferenceScope);
      reading_.adopt(keys::cuda_graph::warmup_steps, capture_.warmupSteps);
    }
    reading_.adopt(keys::workload::task, job_.root["MODE"].text() == "inference" || !capture_.inferenceScope.empty()
                                             ? "inference"
                                             : "training");
    reading_.adopt(keys::workload::batch_size,
                   place_.isFlags() ? fields_["micro_batch_size"] : valueAt(job_.root, "train.micro_batch_size"));
    reading_.adopt(keys::workload::sequence_length, fields_["seq_length"]);
    if (!place_.isFlags()) return;
    const bool usesEngine = capture_.impl == "transformer_engine" || fields_["transformer_impl"].isNull() ||
                            fields_["transformer_impl"].text() == "transformer_engine";
    reading_.normalized.set("te_rng_tracker",
                            fields_["te_rng_tracker"].isTrue() || (capture_.impl != "none" && usesEngine));
    for (const char* dtype : {"bf16", "fp16"}) {
      if (fields_[dtype].isTrue()) reading_.adopt(keys::precision::weights, dtype, place_.pathOf(dtype));
    }
    for (const auto& [ours, theirs] : kKernels) {
      if (fields_["attention_backend"].text() == theirs)
        reading_.adopt(keys::attention::backends, ours, place_.pathOf("attention_backend"));
    }
  }

  const Place& place_;
  const JobView& job_;
  bool before018_;
  bool complete_ = true;
  Value fields_;
  GraphCapture capture_;
  JobReading reading_;
};

}  // namespace

PlaceReading readPlace(const Place& place, const JobView& job) {
  return PlaceReader(place, job).read();
}

}  // namespace tb::megatron
