#include "core/settings/sections/graph_capture.h"

#include <fmt/core.h>

namespace tb {
namespace {

using Refusal = std::optional<Diagnostic>;

constexpr const char* kImpl = "cuda_graph_impl";
constexpr const char* kModules = "cuda_graph_modules";

Diagnostic refuse(const char* code, const char* field, std::string message, std::optional<Fix> fix = {}) {
  return {.code = code, .message = std::move(message), .path = {field}, .fix = std::move(fix)};
}

Fix setting(std::string title, const char* field, Value value) {
  return {std::move(title), {Edit::set({field}, std::move(value))}};
}

bool hasExperts(const Value& job) {
  return job["num_moe_experts"].number() > 1;
}
bool hasCapacityFactor(const Value& job) {
  return job["moe_expert_capacity_factor"].number() >= 0;
}
bool dropsAndPads(const Value& job) {
  return hasCapacityFactor(job) && job["moe_pad_expert_input_to_capacity"].isTrue();
}

class CaptureRules {
 public:
  CaptureRules(const GraphCapture& capture, const CapturedJob& job)
      : capture_(capture.withModulesInForce()),
        job_(job.fields),
        expertsKnown_(job.expertsKnown),
        before018_(job.before018) {}

  /// Runs the rules in Megatron's order, and returns the first error.
  Refusal firstRefusal() const {
    if (capture_.impl == "none") return {};
    for (const auto rule : {&CaptureRules::modules, &CaptureRules::experts, &CaptureRules::recomputation,
                            &CaptureRules::offloading, &CaptureRules::overlap}) {
      if (Refusal refusal = (this->*rule)()) return refusal;
    }
    return {};
  }

 private:
  /// A fix that stops capturing these modules. It never leaves the list empty, since that means the whole layer.
  Fix dropping(const Words& unwanted) const {
    Words kept = capture_.modules;
    std::erase_if(kept, [&](const std::string& module) { return contains(unwanted, module); });
    if (kept.empty()) kept = {"attn"};
    return setting("Capture only " + listed(kept, "and"), kModules, kept);
  }

  Refusal modules() const {
    if (capture_.impl == "full_iteration" && !capture_.modules.empty()) {
      return refuse("modules_with_full_iteration", kModules,
                    "full_iteration captures the whole step as one graph, so it takes no modules.",
                    Fix{"Remove the modules", {Edit::remove({kModules})}});
    }
    if (job_["cpu_offloading"].isTrue() && (capture_.perLayer() || before018_)) {
      return refuse("cpu_offloading", kImpl, "These CUDA graphs cannot go with CPU offloading. Turn one of them off.");
    }
    if (capture_.has("moe") && capture_.has("moe_router")) {
      return refuse("moe_with_router", kModules, "moe is the whole expert block, so it cannot go with its parts.",
                    dropping({"moe"}));
    }
    if (capture_.has("moe_preprocess") && !capture_.has("moe_router")) {
      Words both = capture_.modules;
      std::erase(both, "moe");
      both.emplace_back("moe_router");
      return refuse("preprocess_without_router", kModules, "moe_preprocess can be captured only with moe_router.",
                    setting("Capture moe_router too", kModules, both));
    }
    return {};
  }

  Refusal experts() const {
    if (!expertsKnown_ || !capture_.perLayer()) return {};
    if (!hasExperts(job_)) {
      if (!capture_.has("moe") && !capture_.has("moe_router")) return {};
      return refuse("moe_module_on_dense", kModules, "The model has no experts, so it has no MoE modules to capture.",
                    dropping({"moe", "moe_router", "moe_preprocess"}));
    }
    const Value& frequency = job_["moe_layer_freq"];
    const auto& pattern = frequency.items();
    const bool allExperts = frequency.isList() ? std::find(pattern.begin(), pattern.end(), Value(0)) == pattern.end()
                                               : frequency.isNull() || frequency.number() == 1;
    if (allExperts && capture_.has("mlp")) {
      return refuse("mlp_without_dense_layer", kModules, "mlp is for dense layers, and every layer has experts.",
                    dropping({"mlp"}));
    }
    if (dropsAndPads(job_)) return {};
    if (capture_.has("moe")) {
      return refuse("moe_needs_drop_and_pad", kModules,
                    "The experts' shapes vary unless a capacity factor is set and their input is padded to it, so "
                    "moe cannot be captured. Its first parts, moe_router and moe_preprocess, can.",
                    dropping({"moe"}));
    }
    if (capture_.has("moe_preprocess") && job_["moe_token_dispatcher_type"].text() == "alltoall" &&
        (hasCapacityFactor(job_) || job_["moe_router_padding_for_fp8"].isTrue())) {
      return refuse(
          "preprocess_syncs", kModules,
          "With this alltoall dispatcher, moe_preprocess waits for the GPU, which a graph cannot do.",
          dropping(capture_.impl == "local" ? Words{"moe_preprocess", "moe_router"} : Words{"moe_preprocess"}));
    }
    return {};
  }

  Refusal recomputation() const {
    const bool wholeMoe = job_["moe_layer_recompute"].isTrue();
    const std::string& granularity = job_["recompute_granularity"].text();
    if (granularity == "full" && capture_.perLayer()) {
      return refuse("full_recompute", "recompute_granularity",
                    "Full recomputation cannot go with a graph for each layer. Recompute selectively, or capture the "
                    "full iteration.");
    }
    if (granularity != "selective" && !wholeMoe) return {};
    Words recomputed = job_["recompute_modules"].isNull() ? Words{"core_attn"} : job_["recompute_modules"].texts();
    if (wholeMoe) recomputed.emplace_back("moe");
    const auto replays = [&](const char* part, const char* module) {
      return contains(recomputed, part) && (capture_.modules.empty() || capture_.has(module));
    };
    const auto random = [](const char* code, const char* field, const char* what) {
      return refuse(
          code, field,
          fmt::format("{} is both captured and recomputed, so it cannot draw random numbers, and {} makes it.", what,
                      field),
          std::string_view(field).ends_with("dropout") ? setting("Set it to 0", field, 0.0)
                                                       : Fix{"Remove it", {Edit::remove({field})}});
    };
    if (capture_.impl == "transformer_engine" && contains(recomputed, "moe") && capture_.has("moe_router")) {
      return refuse("moe_recompute_with_router", kModules,
                    "Under transformer_engine, moe cannot be recomputed while moe_router is captured.",
                    dropping({"moe_router", "moe_preprocess"}));
    }
    if (job_["attention_dropout"].number() != 0 && replays("core_attn", "attn")) {
      return random("recompute_attention_dropout", "attention_dropout", "Attention");
    }
    if (job_["hidden_dropout"].number() != 0 && (replays("mlp", "mlp") || replays("moe", "moe"))) {
      return random("recompute_hidden_dropout", "hidden_dropout", "The MLP or expert block");
    }
    if (!job_["moe_input_jitter_eps"].isNull() && replays("moe", "moe")) {
      return random("recompute_jitter", "moe_input_jitter_eps", "The expert block");
    }
    return {};
  }

  Refusal offloading() const {
    if (!job_["fine_grained_activation_offloading"].isTrue() || before018_) return {};
    const Words offloadable{"expert_fc1", "moe_act", "fused_group_mlp"};
    const Words offloaded = job_["offload_modules"].texts();
    const auto isOffloadable = [&](const std::string& module) { return contains(offloadable, module); };
    if (capture_.impl == "local" &&
        (offloaded.empty() || !std::all_of(offloaded.begin(), offloaded.end(), isOffloadable))) {
      return refuse("offload_module_under_local", "offload_modules",
                    fmt::format("Under local graphs, only {} can be offloaded.", listed(offloadable, "and")),
                    setting("Use transformer_engine", kImpl, "transformer_engine"));
    }
    if (capture_.impl == "local" && capture_.modules.empty()) {
      return refuse("offload_whole_layer_local", kImpl, "Offloading cannot go with local graphs of whole layers.",
                    dropping({}));
    }
    if (capture_.has("moe")) {
      return refuse("offload_with_moe", kModules, "Offloading cannot go with a graph of moe.", dropping({"moe"}));
    }
    if (capture_.warmupSteps <= 0) {
      return refuse("offload_needs_warmup", "cuda_graph_warmup_steps", "Offloading needs a step before capture.",
                    setting("Use 3 steps", "cuda_graph_warmup_steps", 3));
    }
    constexpr const char* kLimit = "fine_grained_offloading_max_inflight_offloads";
    if (capture_.impl == "full_iteration" && !(job_[kLimit].number() >= 0)) {
      return refuse("offload_needs_inflight_limit", kLimit,
                    fmt::format("Offloading under full_iteration needs {}. Set it to 0 or more.", kLimit));
    }
    return {};
  }

  Refusal overlap() const {
    if (!job_["overlap_moe_expert_parallel_comm"].isTrue()) return {};
    if (before018_ && capture_.impl != "transformer_engine") {
      return refuse("ep_overlap_needs_transformer_engine", kImpl,
                    "In this release, overlapped expert communication goes only with transformer_engine graphs.");
    }
    if (capture_.impl != "transformer_engine" || !(capture_.has("mlp") || capture_.has("moe"))) return {};
    return refuse("ep_overlap_with_mlp_or_moe", kModules,
                  "Overlapped expert communication cannot go with a graph of mlp or moe.", dropping({"mlp", "moe"}));
  }

  GraphCapture capture_;
  const Value& job_;
  bool expertsKnown_;
  bool before018_;
};

}  // namespace

GraphCapture GraphCapture::of(const Settings& settings) {
  return {settings.get(keys::cuda_graph::impl), settings.get(keys::cuda_graph::modules),
          settings.get(keys::cuda_graph::inference_scope),
          settings[keys::cuda_graph::warmup_steps].integer().value_or(3)};
}

std::string GraphCapture::scopeInForce() const {
  return !inferenceScope.empty() ? inferenceScope : impl == "local" ? "layer" : "none";
}

GraphCapture GraphCapture::withModulesInForce() const {
  GraphCapture capture = *this;
  if (impl == "local" && has("moe_router") != has("moe_preprocess")) {
    capture.modules.emplace_back(has("moe_router") ? "moe_preprocess" : "moe_router");
  }
  return capture;
}

std::optional<Diagnostic> checkInferenceScope(const GraphCapture& capture) {
  constexpr const char* kScope = "inference_cuda_graph_scope";
  if ((capture.impl == "local") == (capture.scopeInForce() != "none")) return {};
  return refuse("inference_scope_vs_impl", kScope,
                capture.impl == "local"
                    ? "local graphs always cover inference, by layer or by block, so the scope cannot be none."
                    : fmt::format("Only local graphs have an inference scope, and the impl is {}.", capture.impl),
                Fix{"Remove the scope", {Edit::remove({kScope})}});
}

std::optional<Diagnostic> checkCapture(const GraphCapture& capture, const CapturedJob& job) {
  return CaptureRules(capture, job).firstRefusal();
}

std::optional<Diagnostic> warnAboutCapture(const GraphCapture& capture, const Value& job) {
  if (capture.impl == "none" || !capture.modules.empty() || !hasExperts(job) || dropsAndPads(job) ||
      job["moe_pad_experts_for_cuda_graph_inference"].isTrue() || capture.inferenceScope == "block") {
    return {};
  }
  Diagnostic doubt = refuse("dropless_experts_captured", kImpl,
                            "This captures the experts too, whose shapes vary from step to step unless their input "
                            "is padded to a capacity.");
  doubt.severity = Severity::Warning;
  if (capture.perLayer()) {
    doubt.fix = setting("Capture attention and the router", kModules, Words{"attn", "moe_router", "moe_preprocess"});
  }
  return doubt;
}

}  // namespace tb
