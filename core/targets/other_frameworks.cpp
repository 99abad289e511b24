#include "core/targets/other_frameworks.h"

#include "core/settings/sections/unmodelled.h"
#include "core/targets/reading.h"

namespace tb {
namespace {

/// Whether a line of the text starts with one of these.
bool hasLine(std::string_view text, const Words& starts) {
  return std::ranges::any_of(
      starts, [&](const std::string& start) { return text.starts_with(start) || contains(text, "\n" + start); });
}

bool hasSectionWith(const Value& root, const char* key) {
  return std::ranges::any_of(root.entries(), [&](const auto& entry) { return entry.second.find(key) != nullptr; });
}

bool isDeepSpeed(const Value& root) {
  return hasAnyKey(root,
                   {"zero_optimization", "train_micro_batch_size_per_gpu", "torch_autocast", "steps_per_print"}) ||
         root["bf16"].isMap() || root["fp16"].isMap() ||
         (hasAnyKey(root, {"train_batch_size"}) && !hasAnyKey(root, {"learning_rate", "output_dir"}));
}

bool isLightning(const Value& root) {
  return hasSectionWith(root, "class_path") || hasAnyKey(root, {"seed_everything"}) ||
         contains(root["trainer"]["_target_"].text(), "lightning") ||
         (hasAnyKey(root["trainer"],
                    {"max_epochs", "accelerator", "devices", "precision", "accumulate_grad_batches"}) &&
          !hasAnyKey(root, {"actions", "loader", "sharding"}));
}

bool isVllm(const Value& root) {
  static const Words kKeys{"max_model_len",          "gpu_memory_utilization", "enforce_eager",
                           "served_model_name",      "max_num_seqs",           "compilation_config",
                           "max_num_batched_tokens", "uvicorn_log_level",      "tensor_parallel_size",
                           "optimization_level",     "kv_cache_dtype"};
  const auto isOwn = [](const auto& entry) { return contains(kKeys, replaced(entry.first, '-', '_')); };
  return !hasAnyKey(root, {"learning_rate", "model_name_or_path", "num_layers", "num_attention_heads"}) &&
         (std::ranges::any_of(root.entries(), isOwn) || (root["model"].isText() && hasAnyKey(root, {"port"})));
}

}  // namespace

std::optional<OtherFramework> findOtherFramework(const Value& root, std::string_view text, bool isScript) {
  if (isScript ? contains(text, "torchtitan.train")
               : hasLine(text, {"from torchtitan", "import torchtitan"}) ||
                     (hasLine(text, {"[training]"}) && hasLine(text, {"[job]", "[parallelism]", "flavor"}))) {
    return {{"torchtitan", "This is a torchtitan config, and torchtitan runs models of its own.",
             offerCommand("torchrun -m torchtitan.train …")}};
  }
  if (isScript ? hasLine(text, {"tune run "}) : hasSectionWith(root, "_component_")) {
    return {{"torchtune", "This is a torchtune config, and torchtune runs models of its own.",
             offerCommand("tune run RECIPE --config FILE")}};
  }
  if (isScript ? contains(text, "vllm serve ") : isVllm(root)) {
    return {{"vllm", "This is a vLLM config. vLLM runs models and attention of its own, so our figures would not hold.",
             "Measure a script that runs the model with `tunebench tune -- python infer.py`, or trace the server with "
             "`tunebench record -- vllm serve --config FILE`."}};
  }
  if (isScript) return std::nullopt;
  if (isDeepSpeed(root)) {
    return {{"deepspeed", "This is a DeepSpeed config, which names no model.",
             offerCommand("python train.py --deepspeed FILE") + " Or give the Trainer's file that names this one."}};
  }
  if (root["model"].isText() && hasAnyKey(root, {"model_class", "dist_config", "kernel_config", "sample_backend"})) {
    return {{"llamafactory-v1", "This is in LLaMA-Factory's v1 format, whose trainer is not that of transformers.",
             offerCommand("env USE_V1=1 llamafactory-cli sft FILE")}};
  }
  if (isLightning(root)) {
    return {{"lightning", "This is a Lightning config, whose model and step are in your project's code.",
             offerCommand("python main.py fit --config FILE")}};
  }
  return std::nullopt;
}

}  // namespace tb
