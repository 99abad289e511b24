// Parses Megatron-LM's flags, on a command line or under MODEL_ARGS, into the config fields that they set.

#include <cstdlib>

#include <fmt/core.h>

#include "core/document/scalar.h"
#include "core/document/scripts/variables.h"
#include "core/targets/megatron/job.h"

namespace tb::megatron {
namespace {

enum class Takes { Nothing, Word, Integer, Number, Words };

/// The flags that the rules read, by field name, with the kind of argument that each takes.
const std::map<std::string, Takes, std::less<>>& knownFlags() {
  static const auto kFlags = [] {
    std::map<std::string, Takes, std::less<>> flags;
    const auto add = [&](Takes takes, std::string_view names) {
      for (const std::string& name : split(names, ' ')) flags[name] = takes;
    };
    add(Takes::Nothing,
        "enable_cuda_graph external_cuda_graph no_check_for_nan_in_loss_and_grad te_rng_tracker recompute_activations "
        "moe_layer_recompute moe_pad_expert_input_to_capacity moe_router_padding_for_fp8 bf16 fp16 "
        "fine_grained_activation_offloading overlap_moe_expert_parallel_comm moe_pad_experts_for_cuda_graph_inference "
        "delay_wgrad_compute overlap_grad_reduce no_gradient_accumulation_fusion disable_bias_linear add_qkv_bias "
        "moe_shared_expert_overlap use_megatron_fsdp rl_persist_cuda_graphs rl_training_cuda_graphs perform_rl_step "
        "hybrid_context_parallel");
    add(Takes::Word,
        "cuda_graph_impl inference_cuda_graph_scope transformer_impl fp8_format fp4_format fp8_recipe "
        "recompute_granularity "
        "moe_token_dispatcher_type moe_layer_freq attention_backend");
    add(Takes::Integer,
        "cuda_graph_warmup_steps num_experts cpu_offloading_num_layers inference_dynamic_batching_num_cuda_graphs "
        "fine_grained_offloading_max_inflight_offloads expert_model_parallel_size moe_shared_expert_intermediate_size "
        "megatron_fsdp_version inference_batch_times_seqlen_threshold tensor_model_parallel_size "
        "tensor_parallel_num_weight_shards micro_batch_size seq_length");
    add(Takes::Number, "attention_dropout hidden_dropout moe_input_jitter_eps moe_expert_capacity_factor");
    add(Takes::Words, "cuda_graph_modules cuda_graph_scope recompute_modules offload_modules");
    return flags;
  }();
  return kFlags;
}

/// Reduces a moe_layer_freq pattern such as `([0]*1+[1]*15)` to [0, 1] if it has a dense layer, or else to [1].
Value layerPattern(const std::string& pattern) {
  if (!contains(pattern, "[")) return typeScalar(pattern);
  const bool hasDense = contains(pattern, "[0") || contains(pattern, ",0");
  return hasDense ? Value::list({0, 1}) : Value::list({1});
}

class FlagReader {
 public:
  FlagReader(const Place& place, const JobView& job, bool& complete, JobReading& reading)
      : place_(place), job_(job), complete_(complete), reading_(reading) {}

  Value read() {
    for (const auto& [key, value] :
         (place_.section.empty() ? job_.root : job_.root[place_.section.front()]).entries()) {
      const bool dashed = place_.kind == Place::Kind::Flags ? value.source().span.line == 0 || isFlagInScript(value)
                                                            : key.starts_with("--");
      const std::string_view name = std::string_view(key).substr(std::min(key.find_first_not_of('-'), key.size()));
      const auto known = knownFlags().find(replaced(name, '-', '_'));
      if (known != knownFlags().end() && dashed && !contains(name, "_")) {
        readFlag(known->first, known->second, value);
      } else if (dashed || place_.kind == Place::Kind::ModelArgs) {
        checkUnknown(key, name, value);
      }
    }
    if (const Value* experts = fields_.find("num_experts")) fields_.set("num_moe_experts", Value(*experts));
    if (const Value* pattern = fields_.find("moe_layer_freq"))
      fields_.set("moe_layer_freq", layerPattern(pattern->text()));
    if (fields_["recompute_activations"].isTrue()) fields_.set("recompute_granularity", "selective");
    fields_.set("cpu_offloading", fields_["cpu_offloading_num_layers"].number() > 0);
    return std::move(fields_);
  }

 private:
  /// Whether the value is a flag, not a shell variable. With overrides, whose spans lie elsewhere, all count as flags.
  bool isFlagInScript(const Value& value) const {
    const std::string_view word = job_.text.substr(std::min(value.source().span.begin, job_.text.size()));
    return !job_.context.overrides.empty() || word.substr(0, 3).find("--") != std::string_view::npos;
  }

  Path pathOfKey(const std::string& key) const {
    Path path = place_.section;
    path.push_back(key);
    return path;
  }

  void checkUnknown(const std::string& key, std::string_view name, const Value& value) {
    if (!value.isFlag() && !contains(name, "raph") && !contains(name, "RAPH")) return;  // most of a long file
    const Path path = pathOfKey(key);
    const std::string field = replaced(lowered(name), '-', '_');
    const bool arrivedLater = job_.context.release.from(20) && (field == "cuda_graph_pair_hybrid_layers" ||
                                                                field == "cuda_graph_thd_max_packed_sequences");
    const auto guess = contains(field, "graph")
                           ? closest(field, {kImpl, kModules, kOldModules, kScope, kWarmup, kOldLocal, kOldExternal})
                           : std::nullopt;
    if (!arrivedLater && (guess || field.starts_with("cuda_graph"))) {
      const std::string meant = guess ? place_.pathOf(*guess).back() : "";
      const bool free = guess && job_.root.findPath(pathOfKey(meant)) == nullptr;
      reading_.error("bad_flag_syntax", path,
                     fmt::format("Megatron has no flag {}.{}", elided(key, 60),
                                 guess ? " Did you mean --" + replaced(*guess, '_', '-') + "?" : ""),
                     free ? Fix{"Rename to " + meant, {Edit::rename(path, meant)}, *guess == field}
                          : Fix{"Remove it", {Edit::remove(path)}});
    } else if (value == Value(false)) {
      reading_.warn("false_is_a_word", path,
                    "false is passed on as a word, which a switch does not take. To turn a switch off, delete its key.",
                    Fix{"Remove it", {Edit::remove(path)}});
    }
  }

  std::string withVariables(const std::string& text, std::string& unset) const {
    return expandVariables(text, false, [&](std::string_view expression) -> std::optional<std::string> {
      const std::size_t dash = expression.find(":-");
      const std::string name(expression.substr(0, dash));
      const Value& assigned = place_.kind == Place::Kind::Flags ? job_.root[name] : job_.root["ENV_VARS"][name];
      if (!assigned.isNull() && !contains(spelling(assigned), "$")) return spelling(assigned);
      if (const char* value = std::getenv(name.c_str())) return value;
      if (dash != std::string_view::npos) return std::string(expression.substr(dash + 2));
      unset = name;
      return std::nullopt;
    });
  }

  /// The flag's arguments, with variables expanded. `unset` receives the name of a variable that has no value.
  Words wordsOf(const Value& value, std::string& unset) const {
    if (value.isTrue()) return {};
    if (value.isList() && place_.kind == Place::Kind::ModelArgs) return {"[" + join(value.texts(), ", ") + "]"};
    Words words;
    for (const Value& item : value.isList() ? value.items() : Value::List{value}) {
      const std::string text = withVariables(spelling(item), unset);
      const bool bracketed =
          place_.kind == Place::Kind::ModelArgs && text.size() > 2 && text.starts_with('[') && text.ends_with(']');
      const bool splits = bracketed || (place_.kind == Place::Kind::Flags && text != spelling(item));
      for (const std::string& word :
           splits ? split(bracketed ? text.substr(1, text.size() - 2) : text, ' ') : Words{text}) {
        if (!splits || !word.empty()) words.push_back(word);
      }
    }
    return words;
  }

  void readFlag(const std::string& field, Takes takes, const Value& value) {
    const Path path = place_.pathOf(field);
    const std::string flag = "--" + replaced(field, '_', '-');
    std::string unset;
    Words words = wordsOf(value, unset);
    // A script's words run on into the next line, or into the arguments of whatever follows.
    if (place_.kind == Place::Kind::Flags && takes == Takes::Nothing && !words.empty() &&
        contains(spelling(value), "$"))
      words.clear();
    if (!unset.empty() && takes != Takes::Nothing) {
      complete_ = false;
      reading_.warn("unset_variable", path,
                    fmt::format("The variable {} is not set here, so {} is not checked.", elided(unset, 60), flag));
      return;
    }
    if (field == "moe_layer_freq" && !words.empty())
      words = {contains(spelling(value), "[") || value.isList() ? shown(value) + join(words, "") : words.front()};
    const Value number = words.size() == 1 ? typeScalar(words.front()) : Value();
    const bool fits = takes == Takes::Nothing   ? words.empty()
                      : takes == Takes::Words   ? !words.empty()
                      : takes == Takes::Word    ? words.size() == 1
                      : takes == Takes::Integer ? number.isInteger()
                                                : number.number().has_value();
    if (fits) {
      fields_.set(field, takes == Takes::Nothing ? Value(true)
                         : takes == Takes::Words ? Value(words)
                         : takes == Takes::Word  ? Value(words.front())
                                                 : number);
      return;
    }
    const char* wants = takes == Takes::Nothing   ? "no value. To turn it off, leave it out"
                        : takes == Takes::Words   ? "one or more words. For none, leave it out"
                        : takes == Takes::Word    ? "one word"
                        : takes == Takes::Integer ? "a whole number"
                                                  : "a number";
    reading_.error("bad_flag_syntax", path, fmt::format("{} takes {}.", flag, wants),
                   Fix{"Remove it", {Edit::remove(path)}, value == Value(false) && takes == Takes::Nothing});
  }

  const Place& place_;
  const JobView& job_;
  bool& complete_;
  JobReading& reading_;
  Value fields_ = Value::map();
};

}  // namespace

Value readFlags(const Place& place, const JobView& job, bool& complete, JobReading& reading) {
  return FlagReader(place, job, complete, reading).read();
}

}  // namespace tb::megatron
