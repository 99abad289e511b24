// What Megatron-LM checks in a whole command line and its environment, beyond what TransformerConfig does.

#include <fmt/core.h>

#include "core/document/scalar.h"
#include "core/targets/megatron/job.h"

namespace tb::megatron {
namespace {

/// An environment variable as the file sets it. This process's environment says nothing about the job's.
std::string variable(const JobView& job, const char* name) {
  const Value& value = job.dialect == Dialect::Shell ? job.root[name] : job.root["ENV_VARS"][name];
  return value.isNull() ? "" : spelling(value);
}

Diagnostic refuse(const char* code, const char* field, std::string message, std::optional<Fix> fix = {}) {
  return {.code = code, .message = std::move(message), .path = {field}, .fix = std::move(fix)};
}

/// The fix that sets a variable under ENV_VARS, by a file path rather than a field name. Empty for a shell script.
std::optional<Fix> settingVariable(const JobView& job, const char* name, int value) {
  if (job.dialect == Dialect::Shell) return {};
  return Fix{fmt::format("Set {} to {}", name, value), {Edit::set({"ENV_VARS", name}, value)}};
}

bool usesTransformerEngine(const Value& fields) {
  return fields["transformer_impl"].isNull() || fields["transformer_impl"].text() == "transformer_engine";
}

std::optional<Diagnostic> checkNanCheck(const GraphCapture& capture, const Value& fields) {
  if (capture.impl != "full_iteration" || fields[kNoNanCheck].isTrue()) return {};
  return refuse("nan_check_on", kImpl,
                "The check for NaN reads from the GPU, which a graph of the whole iteration cannot do.",
                Fix{"Turn the check off", {Edit::set({kNoNanCheck}, true)}});
}

void checkDelayedGradients(const GraphCapture& capture, const Value& fields, Diagnostics& found) {
  const bool sharedExperts =
      !fields["moe_shared_expert_intermediate_size"].isNull() && !fields["moe_shared_expert_overlap"].isTrue();
  if (!fields["delay_wgrad_compute"].isTrue() || !fields["overlap_grad_reduce"].isTrue()) return;
  if ((capture.has("attn") || (capture.has("moe_router") && sharedExperts)) &&
      fields["no_gradient_accumulation_fusion"].isTrue()) {
    found.push_back(refuse("delayed_wgrad_needs_fusion", "no_gradient_accumulation_fusion",
                           "Graphs with delayed weight gradients need gradient-accumulation fusion.",
                           Fix{"Allow the fusion", {Edit::remove({"no_gradient_accumulation_fusion"})}}));
  } else if (capture.has("attn") && (!fields["disable_bias_linear"].isTrue() || fields["add_qkv_bias"].isTrue())) {
    found.push_back(refuse("delayed_wgrad_with_bias", "delay_wgrad_compute",
                           "A graph of attn with delayed weight gradients cannot go with linear or QKV biases."));
  }
}

void checkWeightShards(const GraphCapture& capture, const Value& fields, const JobView& job, Diagnostics& found) {
  if (!(fields["tensor_parallel_num_weight_shards"].integer() >
        fields["tensor_model_parallel_size"].integer().value_or(1)))
    return;
  const auto& gpu = job.context.assumptions.gpu;
  if ((!gpu || gpu->capability >= 100) && variable(job, "CUDA_GRAPHS_USE_NODE_PRIORITY") != "1") {
    found.push_back(refuse("needs_variable", kImpl,
                           "On Blackwell and later, graphs with sharded weights need CUDA_GRAPHS_USE_NODE_PRIORITY=1.",
                           settingVariable(job, "CUDA_GRAPHS_USE_NODE_PRIORITY", 1)));
    found.back().severity = Severity::Warning;
  }
  const bool lowPrecision = !fields["fp8_format"].isNull() || !fields["fp4_format"].isNull();
  const bool sharedExperts =
      !fields["moe_shared_expert_intermediate_size"].isNull() && !fields["moe_shared_expert_overlap"].isTrue();
  if (capture.impl == "local" && lowPrecision && sharedExperts &&
      contains(fields["recompute_modules"].texts(), "shared_experts") &&
      (capture.modules.empty() || capture.has("moe") || capture.has("moe_router"))) {
    found.push_back(refuse("recompute_shared_experts", "recompute_modules",
                           "With sharded weights in FP8 or FP4, local graphs cannot recompute the shared experts."));
  }
}

}  // namespace

std::optional<Diagnostic> checkCommandLine(const GraphCapture& capture, const Value& fields, const JobView& job) {
  const Release& release = job.context.release;
  if (auto nanCheck = checkNanCheck(capture, fields); nanCheck && !release.from(21)) return nanCheck;
  if (capture.scopeInForce() == "block" && !fields["fp8_format"].isNull()) {
    if (fields["transformer_impl"].text() != "inference_optimized" || fields["fp8_recipe"].text() != "mxfp8") {
      return refuse(
          "block_fp8_needs_inference_layers", "fp8_format",
          "With FP8, a graph of the whole block needs --transformer-impl inference_optimized and --fp8-recipe mxfp8.");
    }
  }
  constexpr const char* kCount = "inference_dynamic_batching_num_cuda_graphs";
  const bool local = capture.impl == "local" || (release.before(18) && capture.impl == "full_iteration");
  if (const std::int64_t count = fields[kCount].integer().value_or(1); local && count <= 0 && count != -1) {
    return refuse("graph_count", kCount, "The number of graphs must be above 0, or -1 to have it chosen.",
                  Fix{"Use -1", {Edit::set({kCount}, -1)}});
  }
  constexpr const char* kPadding = "moe_pad_experts_for_cuda_graph_inference";
  if (release.before(18) && local && fields["expert_model_parallel_size"].integer() > 1 && !fields[kPadding].isTrue() &&
      fields["transformer_impl"].text() != "inference_optimized") {
    return refuse("experts_not_padded", kImpl,
                  "In this release, local graphs with expert parallelism need padded experts.",
                  Fix{"Pad the experts", {Edit::set({kPadding}, true)}});
  }
  if (capture.impl == "transformer_engine" &&
      contains(variable(job, "PYTORCH_CUDA_ALLOC_CONF"), "expandable_segments:True") &&
      variable(job, "NCCL_GRAPH_REGISTER") != "0") {
    return refuse("expandable_segments", kImpl,
                  "With expandable_segments:True in PYTORCH_CUDA_ALLOC_CONF, these graphs need NCCL_GRAPH_REGISTER=0.",
                  settingVariable(job, "NCCL_GRAPH_REGISTER", 0));
  }
  return {};
}

Diagnostics checkFurther(const GraphCapture& capture, const Value& fields, const JobView& job) {
  Diagnostics found;
  if (capture.impl == "none") {
    for (const char* field : {"rl_persist_cuda_graphs", "rl_training_cuda_graphs"}) {
      if (!fields[field].isTrue() || !fields["perform_rl_step"].isTrue()) continue;
      found.push_back(refuse("rl_needs_graphs", field, "This flag needs CUDA graphs, and the impl is none.",
                             Fix{"Remove it", {Edit::remove({field})}}));
    }
    return found;
  }
  if (fields["inference_batch_times_seqlen_threshold"].integer() >= 0) {
    found.push_back(refuse("pipelined_inference", "inference_batch_times_seqlen_threshold",
                           "Pipelined inference cannot go with CUDA graphs."));
  }
  if (fields["use_megatron_fsdp"].isTrue() &&
      (fields["megatron_fsdp_version"] == Value(2) ||
       (capture.perLayer() && fields["overlap_moe_expert_parallel_comm"].isTrue()))) {
    found.push_back(refuse(
        "graphs_with_fsdp", kImpl,
        "Megatron-FSDP 2 takes no CUDA graphs, and version 1 only full_iteration when expert communication overlaps."));
  }
  if (fields["hybrid_context_parallel"].isTrue()) {
    found.push_back(refuse("hybrid_context_parallel", kImpl,
                           "Hybrid context parallelism is not meant to go with CUDA graphs, though only "
                           "--enable-cuda-graph is rejected."));
    if (!fields[kOldLocal].isTrue()) found.back().severity = Severity::Warning;
  }
  if (fields["fine_grained_activation_offloading"].isTrue() && !usesTransformerEngine(fields)) {
    found.push_back(refuse("offload_needs_transformer_engine", "transformer_impl",
                           "Fine-grained offloading needs --transformer-impl transformer_engine."));
  } else if (fields["fine_grained_activation_offloading"].isTrue() && variable(job, "NVTE_CPU_OFFLOAD_V1") != "1") {
    found.push_back(refuse("needs_variable", "fine_grained_activation_offloading",
                           "From Transformer Engine 2.10, this needs NVTE_CPU_OFFLOAD_V1=1.",
                           settingVariable(job, "NVTE_CPU_OFFLOAD_V1", 1)));
    found.back().severity = Severity::Warning;
  }
  if (auto nanCheck = checkNanCheck(capture, fields)) {  // only a release that does not refuse it gets this far
    nanCheck->severity = Severity::Warning;
    found.push_back(std::move(*nanCheck));
  }
  checkDelayedGradients(capture, fields, found);
  checkWeightShards(capture, fields, job, found);
  return found;
}

}  // namespace tb::megatron
