#include "core/targets/easydel/model_binding.h"

#include <fmt/core.h>

namespace tb {
namespace {

constexpr const char* kCausal = "causal-language-model";

/// The model types for which EasyDeL 0.3.0 has a causal language model.
const Words& causalTypes() {
  static const Words kTypes = split(
      "MiniMaxText01 arctic cohere cohere2 dbrx deepseek_v2 deepseek_v3 exaone exaone4 falcon falcon_h1 falcon_mamba "
      "gemma gemma2 gemma3_text gemma4_text glm glm4 glm4_moe glm4_moe_lite glm_moe_dsa gpt2 gpt_neox gpt_oss gptj "
      "grok-1 internlm2 kimi_linear llama llama4_text mamba mamba2 minimax minimax_text_01 mistral mixtral mpt olmo "
      "olmo2 olmo3 openelm opt phi phi3 phimoe qwen2 qwen2_moe qwen3 qwen3_5 qwen3_5_moe qwen3_5_moe_text qwen3_5_text "
      "qwen3_moe qwen3_next roberta rwkv seed_oss smollm3 stablelm xerxes xerxes2",
      ' ');
  return kTypes;
}

bool bindsToSomeTask(const ModelFacts& model) {
  const auto inName = [&](const char* part) { return contains(model.architecture, part); };
  const auto inType = [&](const char* part) { return contains(model.modelType, part); };
  return std::ranges::any_of(std::initializer_list<const char*>{"ForCausalLM", "Omni", "ForConditionalGeneration",
                                                                "ForSequenceClassification", "ForAudioClassification",
                                                                "ForImageClassification", "ForSpeechSeq2Seq", "Whisper",
                                                                "ForZeroShotImageClassification", "ForEmbedding",
                                                                "ForSentenceEmbedding"},
                             inName) ||
         inType("vision") || inType("clip") || inType("diffusion");
}

}  // namespace

void checkBinding(const ModelFacts& model, const Value& task, const Path& path, bool inJob, JobReading& reading) {
  const Words jobTasks{"causal_lm",
                       "lm",
                       "seq2seq",
                       "sequence_to_sequence",
                       "speech_seq2seq",
                       "image_text_to_text",
                       "zero_shot_image_classification",
                       "diffusion_lm",
                       "sequence_classification",
                       "base"};
  const std::string name = replaced(lowered(task.text()), '-', '_');
  const bool automatic = task.isNull() || name == "auto_bind";
  if (inJob && !automatic && !contains(jobTasks, name)) {
    const std::string guess = closest(name, jobTasks).value_or("causal_lm");
    reading.warn("unknown_value", path,
                 fmt::format("A job does not know the task {}, and silently infers one.", shown(task)),
                 Fix{"Use " + guess, {Edit::set(path, guess)}});
  }
  if (model.modelType.empty()) return;
  if (!inJob && automatic && !bindsToSomeTask(model)) {
    reading.error("task_not_bound", path,
                  fmt::format("EasyDeL cannot tell a task from the architecture {}.", shown(model.architecture)),
                  Fix{"Name the task: causal language model", {Edit::set(path, kCausal)}});
  }
  const bool causal = task.text() == kCausal || name == "causal_lm" || name == "lm" ||
                      (automatic && contains(model.architecture, "ForCausalLM"));
  if (causal && !contains(causalTypes(), model.modelType)) {
    reading.error("unknown_model_type", path,
                  fmt::format("EasyDeL has no causal language model of the type {}. Choose another model.",
                              shown(model.modelType)));
  }
}

}  // namespace tb
