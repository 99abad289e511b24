// Reads an Axolotl config by the rules of its pydantic model.

#include "core/targets/axolotl/config.h"

#include <fmt/core.h>

#include "core/document/scalar.h"
#include "core/targets/compile_call.h"
#include "core/targets/transformers/known_keys.h"

namespace tb::axolotl {
namespace {

using namespace trainer;

const Words kAllowedOptions = split(
    "coordinate_descent_tuning coordinate_descent_check_all_directions shape_padding epilogue_fusion max_autotune_gemm "
    "fx_graph_cache assume_aligned_inputs comprehensive_padding decompose_mem_bound_mm triton.cudagraphs",
    ' ');
const Words kAttentionNames = split(
    "eager sdpa flash_attention_2 flash_attention_3 flash_attention_4 flash_attention_torch flex_attention varlen "
    "xformers sage fp8",
    ' ');

/// pydantic parses a text such as "false" into a boolean. `auto` counts as true.
bool isSet(const Arguments& arguments, std::string_view key) {
  const Value value = arguments[key];
  return isInUse(value) && accelerate::parseSwitch(value).value_or(true);
}

void refuse(const char* code, const char* key, const std::string& message, JobReading& reading) {
  reading.error(code, {key}, message, Fix{fmt::format("Remove {}", key), {Edit::remove({key})}});
}

void checkSwitches(const Arguments& arguments, JobReading& reading) {
  for (const char* key : {"torch_compile", "bf16", "tf32", "fp16", "bfloat16", "float16", "torch_compile_regional",
                          "sample_packing", "load_in_4bit", "load_in_8bit", "lora_target_linear"}) {
    const Value value = arguments[key];
    const bool isAuto = value.text() == "auto" && contains(Words{"torch_compile", "bf16", "tf32"}, key);
    if (!value.isNull() && !isAuto && !accelerate::parseSwitch(value).has_value())
      refuse("wrong_type", key, fmt::format("{} takes true or false, not {}.", key, shown(value)), reading);
  }
}

void checkCompileRules(const Arguments& arguments, JobReading& reading) {
  const Value mode = arguments["torch_compile_mode"];
  const Words modes{"default", "reduce-overhead", "max-autotune"};
  if (!mode.isNull() && !contains(modes, mode.text())) {
    const std::string guess = closest(mode.text(), modes).value_or("default");
    reading.error("unknown_mode", {"torch_compile_mode"},
                  fmt::format("Axolotl takes the modes {}, not {}.", listed(modes, "and"), shown(mode)),
                  Fix{"Use " + guess, {Edit::set({"torch_compile_mode"}, guess)}});
  }
  const Value options = arguments["torch_compile_options"];
  for (const auto& [name, value] : options.entries()) {
    if (contains(kAllowedOptions, name)) continue;
    const auto [hint, fix] = guessKey(options, {"torch_compile_options", name}, kAllowedOptions);
    reading.error("unknown_option", {"torch_compile_options", name},
                  fmt::format("Axolotl does not allow the option {}.{}", elided(name, 60), hint), fix);
  }
  if (isInUse(options) && !isSet(arguments, "torch_compile") && !arguments.isUnknown("torch_compile"))
    refuse("options_without_compile", "torch_compile_options", "Axolotl refuses options without torch_compile.",
           reading);
  if (isSet(arguments, "torch_compile_regional") && isSet(arguments, "gradient_checkpointing")) {
    refuse("regional_with_checkpointing", "torch_compile_regional",
           "Axolotl refuses regional compiling with gradient_checkpointing.", reading);
  }
}

void readCompileKeys(const Arguments& arguments, accelerate::Launch launch, JobReading& reading) {
  checkCompileRules(arguments, reading);
  const Value backend = arguments["torch_compile_backend"];
  const Value mode = arguments["torch_compile_mode"];
  const bool compiles = isSet(arguments, "torch_compile");
  if (compiles) {
    launch.backend = {backend.isNull() ? "inductor" : backend, {"torch_compile_backend"}};
    if (!mode.isNull() && !hasErrors(reading.diagnostics)) launch.mode = {mode, {"torch_compile_mode"}};
    if (isSet(arguments, "torch_compile_regional")) launch.regional = {true, {"torch_compile_regional"}};
  } else if (!mode.isNull() && mode.text() != "default") {
    reading.warn("compile_ignored", {"torch_compile_mode"}, "In Axolotl a mode does nothing without torch_compile.",
                 Fix{"Turn compiling on", {Edit::set({"torch_compile"}, true)}});
  }
  launch.readCompile(arguments.job().context.capabilities, reading);
  reading.normalized = Value::map({{"torch_compile", compiles}, {"torch_compile_mode", mode}});
  if (!compiles) return;
  if (isSet(arguments, "torch_compile_regional"))
    reading.adopt(keys::compile::recompile_limit, kRegionalRecompileLimit);
  // Axolotl sets its options globally, so they can go with a mode. torch.compile takes them only as one mapping.
  if (const Value own = arguments["torch_compile_options"]; isInUse(own)) {
    Value options = arguments.job().context.capabilities.modeOptions[mode.text()];
    for (const auto& [name, value] : own.entries()) options.set(name, value);
    reading.adopt(keys::compile::mode, "default");
    reading.adopt(keys::compile::options, options, {"torch_compile_options"});
  }
}

/// Axolotl overwrites the mixed precision of an Accelerate file.
void readDtypes(const Arguments& arguments, JobReading& reading) {
  const auto& gpu = arguments.job().context.assumptions.gpu;
  const bool isAuto = !arguments.has("bf16") || arguments["bf16"].text() == "auto";
  const bool lacksBf16 = gpu && gpu->capability < 80;
  const bool bf16 =
      isSet(arguments, "bfloat16") || (isAuto ? !isSet(arguments, "fp16") && !lacksBf16 : isSet(arguments, "bf16"));
  const bool fp16 =
      !bf16 && (isSet(arguments, "fp16") || (isAuto && arguments["fp16"].isNull() && !isSet(arguments, "float16")));
  const bool halfWeights = isSet(arguments, "float16") || isSet(arguments, "load_in_8bit");
  const std::string autocast = bf16 ? "bf16" : fp16 ? "fp16" : "";
  if (!autocast.empty()) reading.adopt(keys::precision::autocast, autocast, {autocast});
  reading.adopt(keys::precision::weights, bf16 ? "bfloat16" : fp16 || halfWeights ? "float16" : "float32");
  reading.adopt(keys::precision::grad_scaler, autocast == "fp16");
  reading.normalized.set("bf16", bf16);
  reading.normalized.set("fp16", fp16);
  readTf32(arguments, reading);
}

void readAttentionKeys(const Arguments& arguments, JobReading& reading) {
  Value name = arguments["attn_implementation"];
  Path place{"attn_implementation"};
  checkAttention(name, place, kAttentionNames, reading);
  for (const auto& [key, meant] : kOldAttention) {
    if (!isSet(arguments, key)) continue;
    if (!arguments["attn_implementation"].isNull()) {
      refuse("two_attentions", key, fmt::format("Axolotl refuses {} beside attn_implementation.", key), reading);
    } else if (name.isNull()) {
      std::tie(name, place) = std::pair(meant, Path{key});
      const Edit change =
          arguments.has("attn_implementation") ? Edit::remove(place) : Edit::rename(place, "attn_implementation");
      reading.warn(
          "deprecated_key", place, fmt::format("{} is deprecated.", key),
          Fix{fmt::format("Use attn_implementation: {}", meant), {change, Edit::set({"attn_implementation"}, meant)}});
    }
  }
  readAttention(name, place, reading);
}

void readAdapter(const Arguments& arguments, JobReading& reading) {
  const std::string kind = arguments["adapter"].text();
  const bool in4Bits = isSet(arguments, "load_in_4bit");
  const bool in8Bits = isSet(arguments, "load_in_8bit");
  const std::string saved = arguments["lora_model_dir"].text();
  const char* bits = in8Bits ? "load_in_8bit" : "load_in_4bit";
  if (kind.empty() && (in4Bits || in8Bits) && !arguments.isUnknown("adapter"))
    refuse("needs_adapter", bits, fmt::format("Axolotl refuses {} without an adapter.", bits), reading);
  if (kind == "qlora" && (in8Bits || !in4Bits)) {
    reading.error("qlora_needs_4bit", {"adapter"}, "qlora needs load_in_4bit, and not load_in_8bit.",
                  Fix{"Load in 4 bits", {Edit::remove({"load_in_8bit"}), Edit::set({"load_in_4bit"}, true)}});
  }
  if (kind != "lora" && kind != "qlora") {
    if (kind.empty()) return;
    if (kind == "llama-adapter" || isInUse(arguments.root()["plugins"]))
      return reading.standsIn("adapter", kOtherAdapter);
    return reading.error("unknown_value", {"adapter"},
                         fmt::format("Without a plugin, adapter must be lora or qlora, not {}.", elided(kind, 60)),
                         Fix{"Use lora", {Edit::set({"adapter"}, "lora")}});
  }
  const bool choosesKernels = hasAnyKey(arguments.root(), {"lora_mlp_kernel", "lora_qkv_kernel", "lora_o_kernel"});
  if (!choosesKernels && !in8Bits && !isInUse(arguments.root()["trust_remote_code"]))
    reading.leavesOut("adapter",
                      "Axolotl turns on LoRA kernels of its own. They compute what peft's do, which are measured.");
  if (!saved.empty() && !in4Bits && !in8Bits) {
    reading.model = saved;  // the job goes on training it
    return;
  }
  if (!saved.empty()) reading.standsIn("lora_model_dir", "A new adapter is measured in place of the saved one.");
  for (const char* key : {"lora_r", "lora_alpha"}) {
    if (saved.empty() && arguments[key].isNull() && !arguments.isUnknown(key))
      reading.error("missing_key", {"adapter"}, fmt::format("Axolotl has no default for {}.", key),
                    Fix{"Use 16", {Edit::set({key}, 16)}});
  }
  const Value targets = arguments["lora_target_modules"];
  // Axolotl adds these to the linear layers, among which peft does not count the head.
  const auto isOutsideLayers = [](const std::string& name) {
    return contains(name, "embed") || contains(name, "head");
  };
  if (isSet(arguments, "lora_target_linear") &&
      std::ranges::any_of(arguments.names("lora_target_modules"), isOutsideLayers))
    reading.standsIn("lora_target_modules", "Only the linear layers get adapters here. List all in workload.adapter.");
  Lora{arguments.count("lora_r", reading).value_or(8),
       arguments.number("lora_alpha").value_or(8),
       arguments.number("lora_dropout").value_or(0),
       isSet(arguments, "lora_target_linear") ? Value("all-linear") : targets,
       arguments.names("lora_modules_to_save"),
       isSet(arguments, "peft_use_dora"),
       isSet(arguments, "peft_use_rslora"),
       kind == "qlora" ? "nf4"
       : in8Bits       ? "int8"
                       : "",
       true}
      .adoptInto(reading);
}

void readRows(const Arguments& arguments, JobReading& reading) {
  readBatches(arguments, "micro_batch_size", 1, reading);
  if (const auto whole = arguments.count("batch_size", reading)) {
    if (isInUse(arguments["gradient_accumulation_steps"])) {
      refuse("two_batch_sizes", "batch_size", "Axolotl refuses batch_size beside gradient_accumulation_steps.",
             reading);
    } else if (arguments["micro_batch_size"].isNull()) {
      reading.error("two_batch_sizes", {"batch_size"}, "batch_size needs a micro_batch_size beside it.",
                    Fix{"Rename to micro_batch_size", {Edit::rename({"batch_size"}, "micro_batch_size")}});
    }
    reading.adopt(keys::workload::accumulation,
                  *whole / reading.conditions.get(keys::workload::batch_size).value_or(1));
  }
  const bool packs = isSet(arguments, "sample_packing");
  const bool padsFully = isSet(arguments, "pad_to_sequence_len");
  const auto multiple = arguments.count("pad_to_multiple_of", reading);
  readLength(arguments, "sequence_len", 512, !packs, reading);
  if (packs) return reading.leavesOut("sample_packing", kPacked);
  if (padsFully) reading.adopt(keys::workload::padding, "max_length");
  if (arguments["pad_to_sequence_len"].isNull())
    reading.adopt(keys::workload::pad_to_multiple_of, multiple.value_or(64));
}

void readTheRest(const Arguments& arguments, JobReading& reading) {
  const Value checkpointing = arguments["gradient_checkpointing"];
  reading.adopt(keys::training::activation_checkpointing, isSet(arguments, "gradient_checkpointing"));
  listCheckpointingOptions(arguments, reading);
  if (checkpointing.text().starts_with("offload")) reading.standsIn("gradient_checkpointing", kOffloaded);
  if (isInUse(arguments.root()["activation_offloading"]) && !isSet(arguments, "gradient_checkpointing"))
    refuse("needs_checkpointing", "activation_offloading", "Offloading needs gradient_checkpointing.", reading);
  for (const char* key : {"tensor_parallel_size", "context_parallel_size", "sequence_parallel_degree", "dp_shard_size",
                          "expert_parallel_size"}) {
    if (arguments.number(key) > 1) reading.standsIn(key, kSharded);
  }
  for (const char* key : {"model_type", "type_of_model"}) {
    const std::string type = arguments[key].text();
    if (!type.empty() && !type.ends_with("ForCausalLM") && !type.ends_with("ForConditionalGeneration"))
      reading.standsIn(key, "The job loads another class of model.");
  }
  if (isSet(arguments, "freeze_mm_modules"))
    reading.adopt(keys::workload::frozen_parts, Words{"vision", "audio", "projector"});
  reading.adopt(keys::workload::random_weights, isSet(arguments, "reinit_weights"));
  reading.adopt(keys::workload::chunked_loss, isSet(arguments, "chunked_cross_entropy"));
}

void checkKeys(const Arguments& arguments, JobReading& reading) {
  const JobView& job = arguments.job();
  const Words read = split(
      "base_model torch_compile torch_compile_backend torch_compile_mode torch_compile_regional torch_compile_options "
      "attn_implementation gradient_checkpointing micro_batch_size sequence_len sample_packing optimizer adapter",
      ' ');
  for (const Path& path : arguments.account(keyRules(), reading)) {
    const auto [hint, fix] = guessKey(job.root, {path.front()}, read);
    if (path.size() == 1 && !hint.empty())
      reading.warn("unknown_key", path, fmt::format("Axolotl ignores {}.{}", elided(path.back(), 60), hint), fix);
  }
}

}  // namespace

JobReading read(const JobView& job) {
  const Arguments arguments(job, Parser::Plain);
  JobReading reading;
  reading.kind = "config";
  reading.command = "axolotl train " + job.fileForShell();
  const accelerate::Launch launch = launchOf(arguments, reading);
  checkSwitches(arguments, reading);
  readCompileKeys(arguments, launch, reading);
  readDtypes(arguments, reading);
  readOptimizer(arguments, "optimizer", kFusedAdamW, reading);
  readModel(arguments, "base_model", arguments.firstOf({"model_revision", "revision_of_model"}), reading);
  if (arguments.has("base_model") && job.root["base_model"].isNull())
    reading.error("missing_key", {"base_model"}, "base_model is empty. Name a model.");
  readAttentionKeys(arguments, reading);
  readRows(arguments, reading);
  readAdapter(arguments, reading);
  readTheRest(arguments, reading);
  checkKeys(arguments, reading);
  suggestAlternatives({{keys::precision::autocast, "bfloat16"}, {keys::precision::weights, "bfloat16"}}, reading);
  return reading;
}

}  // namespace tb::axolotl
