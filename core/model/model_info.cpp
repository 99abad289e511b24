#include "core/model/model_info.h"

#include "core/base/text.h"

namespace tb {
namespace {

std::vector<std::int64_t> integers(const Value& list) {
  std::vector<std::int64_t> result;
  for (const Value& item : list.items()) result.push_back(item.integer().value_or(0));
  return result;
}

}  // namespace

std::string InputInfo::shapeText() const {
  Words sizes;
  for (const std::int64_t size : shape) {
    const bool dynamic = std::count(dynamicAxes.begin(), dynamicAxes.end(), std::ssize(sizes)) > 0;
    sizes.push_back(std::to_string(size) + (dynamic ? "*" : ""));
  }
  return sizes.empty() ? "scalar" : join(sizes, " × ");
}

ModelInfo ModelInfo::fromValue(const Value& value) {
  const auto count = [](const Value& from, std::string_view key) { return from[key].integer().value_or(0); };
  ModelInfo info;
  info.architecture = value["architecture"].text();
  info.task = value["task"].text();
  info.parameterCount = count(value, "parameter_count");
  info.trainableParameterCount = count(value, "trainable_parameter_count");
  info.parameterBytes = count(value, "parameter_bytes");
  for (const auto& [dtype, parameters] : value["dtypes"].entries()) {
    info.parametersByDtype.emplace_back(dtype, parameters.integer().value_or(0));
  }
  info.batchSize = value["batch_size"].integer();
  info.sequenceLength = value["sequence_length"].integer();
  info.newTokens = value["new_tokens"].integer();
  info.sampleCount = count(value, "sample_count");
  info.stepsInPass = count(value, "steps_in_pass");
  info.tokensInBatch = value["tokens_in_batch"].number();
  info.adapter = value["adapter"];
  for (const Value& input : value["inputs"].items()) {
    info.inputs.push_back({input["name"].text(), input["dtype"].text(), integers(input["shape"]),
                           integers(input["dynamic_axes"]), input["least"].number(), input["most"].number()});
  }
  for (const Value& module : value["modules"].items()) {
    info.modules.push_back({module["name"].text(), module["type"].text(), static_cast<int>(count(module, "depth")),
                            count(module, "parameter_count"), count(module, "parameter_bytes"),
                            count(module, "trainable_parameter_count")});
  }
  for (const Value& call : value["attention"].items()) {
    info.attention.push_back({count(call, "head_size"), count(call, "value_head_size"),
                              call["dropout"].number().value_or(0), call["masked"].isTrue(),
                              call["causal_across_lengths"].isTrue()});
  }
  for (const Value& parameter : value["parameters"].items()) {
    info.parameters.push_back({parameter["name"].text(), integers(parameter["shape"]), parameter["dtype"].text(),
                               parameter["trainable"] != Value(false)});
  }
  info.config = value["config"];
  info.fullLayerCount = value["full_layer_count"].integer();
  info.strippedPrefixes = value["stripped_prefixes"].texts();
  info.unloadedParameters = value["unloaded_parameters"].texts();
  info.script = value["script"];
  return info;
}

Value ModelInfo::toValue() const {
  // A compiled package exposes no modules or weights, so its counts are null rather than 0.
  const auto ifSeen = [&](std::int64_t count) { return modules.empty() ? Value() : Value(count); };
  Value::List inputRows;
  for (const InputInfo& input : inputs) {
    inputRows.push_back(Value::map(
        {{"name", input.name}, {"shape", input.shape}, {"dtype", input.dtype}, {"dynamic_axes", input.dynamicAxes}}));
  }
  Value::List moduleRows;
  for (const ModuleInfo& module : modules) {
    moduleRows.push_back(Value::map(
        {{"name", module.name},
         {"type", module.type},
         {"depth", module.depth},
         {"parameter_count", module.parameterCount},
         {"parameter_bytes", module.parameterBytes},
         {"trainable_parameter_count", task == "weights" ? Value() : Value(module.trainableParameterCount)}}));
  }
  Value::List attentionRows;
  for (const AttentionCall& call : attention) {
    attentionRows.push_back(Value::map({{"head_size", call.headSize},
                                        {"value_head_size", call.valueHeadSize},
                                        {"dropout", call.dropout},
                                        {"masked", call.masked},
                                        {"causal_across_lengths", call.causalAcrossLengths}}));
  }
  return Value::map({{"architecture", architecture},
                     {"task", task},
                     {"parameter_count", ifSeen(parameterCount)},
                     {"trainable_parameter_count", ifSeen(trainableParameterCount)},
                     {"parameter_bytes", ifSeen(parameterBytes)},
                     {"dtypes", Value::Map(parametersByDtype.begin(), parametersByDtype.end())},
                     {"batch_size", batchSize},
                     {"sequence_length", sequenceLength},
                     {"new_tokens", newTokens},
                     {"sample_count", sampleCount},
                     {"tokens_in_batch", tokensInBatch},
                     {"adapter", adapter},
                     {"inputs", inputRows},
                     {"modules", moduleRows},
                     {"attention", attentionRows},
                     {"full_layer_count", fullLayerCount},
                     {"stripped_prefixes", strippedPrefixes},
                     {"script", script}});
}

std::string ModelInfo::taskText() const {
  if (task == "causal_lm") return "causal language model";
  if (task == "masked_lm") return "masked language model";
  if (task == "seq2seq_lm") return "sequence-to-sequence language model";
  if (task == "image_text_to_text") return "vision-language model";
  if (task == "speech_seq2seq") return "speech to text";
  if (task == "speech_ctc") return "speech to text, by CTC";
  if (task == "script") return script["task"].text() + " script";
  if (task == "weights") return "weights only";
  return task == "custom" ? "custom model" : replaced(task, '_', ' ');
}

std::vector<std::string> ModelInfo::dtypes() const {
  Words names;
  for (const auto& entry : parametersByDtype) names.push_back(entry.first);
  return names;
}

}  // namespace tb
