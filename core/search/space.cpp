#include "core/search/space.h"

#include <map>

#include "core/backends/backend.h"
#include "core/settings/sections/fine_tuning.h"
#include "core/settings/sections/module_entries.h"

namespace tb {
namespace {

std::vector<Move> withDefault(std::vector<Move> moves) {
  moves.insert(moves.begin(), Move{"", {}});
  return moves;
}

Axis precision(bool onGpu, bool training) {
  std::vector<Move> moves{{"", {}}, {"bf16", {{keys::precision::autocast, "bfloat16"}}}};
  // In training, 16-bit weights lose small updates, which a check of one step cannot detect.
  if (!training) moves.push_back({"bf16-weights", {{keys::precision::weights, "bfloat16"}}});
  if (onGpu) {
    moves.push_back({"tf32", {{keys::precision::tf32, true}}});
    moves.push_back({"fp16", {{keys::precision::autocast, "float16"}, {keys::precision::grad_scaler, training}}});
  }
  return {"precision", moves, 1.3};
}

Axis attention(bool onGpu) {
  std::vector<Move> moves{{"", {}}};
  for (const std::string& backend : onGpu ? Words{"cudnn", "flash", "efficient", "math"} : Words{"math"}) {
    moves.push_back({backend, {{keys::attention::backends, Words{backend}}}});
  }
  return {"attention", moves, 1.1};
}

/// The axis for a transformers model's attention. Omits sdpa, which has its own axis, and eager, seldom faster.
Axis attentionCode(const MoveRequest& request) {
  std::vector<Move> moves = withDefault(backendMoves("attention code", request));
  moves.push_back({"flex",
                   {{keys::attention::implementation, "flex_attention"}},
                   "",
                   {{keys::attention::backends, Value::list()}},
                   "transformers"});
  return {"attention code", moves, 1.05};
}

Axis memoryFormat() {
  return {
      "memory format",
      {{"", {}}, {.label = "channels-last", .settings = {{"memory_format", "channels_last"}}, .needs = "convolutions"}},
      1.1};
}

/// The axis for cudnn.benchmark, with which cuDNN times its algorithms for each convolution shape.
Axis convolutionSearch() {
  const Value flags = Value::map({{"torch.backends.cudnn.benchmark", true}});
  return {"convolutions",
          {{"", {}}, {.label = "cudnn-benchmark", .settings = {{"torch_config", flags}}, .needs = "convolutions"}},
          1.05};
}

Axis optimizer(bool onGpu, const std::string& algorithm) {
  std::vector<Move> moves{{"", {}}};
  for (const std::string& kind : onGpu ? Words{"fused", "compiled"} : Words{"fused"}) {
    if (hasImplementation(algorithm, kind))
      moves.push_back({join({kind, algorithm}, "-"), {{keys::training::optimizer, kind}}});
  }
  return {"optimizer", moves, 1.05};
}

Axis checkpointing() {
  return {
      "checkpointing",
      {{"", {}},
       {.label = "checkpointed", .settings = {{keys::training::activation_checkpointing, true}}, .needs = "layers"}},
      1.5};
}

/// The ways to run a decoding step from a static cache, with which one graph serves every token.
std::vector<Move> staticDecoding(bool onGpu) {
  const std::pair<std::string, Value> cache{keys::generation::cache, "static"};
  const std::pair<std::string, Value> compiled{keys::compile::enabled, true};
  const std::pair<std::string, Value> wholeGraph{keys::cuda_graph::impl, "full_iteration"};
  std::vector<Move> moves{{"static", {cache}}};
  if (onGpu) moves.push_back({"static-graph", {cache, wholeGraph}});
  moves.push_back({"static-compiled", {cache, compiled}});
  if (onGpu) {
    moves.push_back({"static-reduce-overhead", {cache, compiled, {keys::compile::mode, "reduce-overhead"}}});
    moves.push_back({"static-compiled-graph", {cache, compiled, wholeGraph}});
  }
  moves.push_back({"static-autotuned",
                   {cache, compiled, {keys::compile::mode, onGpu ? "max-autotune" : "max-autotune-no-cudagraphs"}},
                   onGpu ? "static-reduce-overhead" : "static-compiled"});
  for (Move& move : moves) move.needs = "static cache";
  return moves;
}

Axis prefill() {
  return {"prefill",
          {{"", {}},
           {.label = "prefill",
            .settings = {{keys::generation::compile_prefill, true}},
            .alongside = {{keys::compile::enabled, true}},
            .needs = "generation"}},
          1.05};
}

/// Adds the moves for generation, where only plain compiling remains of the others.
void addDecoding(std::vector<Axis>& space, bool onGpu) {
  std::vector<Move>& moves = space.back().moves;
  for (Move& move : moves) {
    if (!move.label.empty() && move.label != "compiled") move.unless = "generation";
  }
  const std::vector<Move> decoding = staticDecoding(onGpu);
  moves.insert(moves.begin() + 1, decoding.begin(), decoding.end());
  space.push_back(prefill());
}

Axis execution(const MoveRequest& request) {
  const bool onGpu = request.onGpu;
  const std::pair<std::string, Value> compiled{keys::compile::enabled, true};
  const std::pair<std::string, Value> wholeGraph{keys::cuda_graph::impl, "full_iteration"};
  const std::pair<std::string, Value> anyAttention{keys::attention::backends,
                                                   Value::list()};  // libtorch chooses its own
  std::vector<Move> moves{{"", {}}};
  if (onGpu) moves.push_back({"graph", {wholeGraph}});
  moves.push_back({"compiled", {compiled}});
  if (onGpu) {
    moves.push_back({"reduce-overhead", {compiled, {keys::compile::mode, "reduce-overhead"}}, "compiled"});
    moves.push_back({"compiled-graph", {compiled, wholeGraph}, "compiled"});
    moves.push_back({"layer-graphs", {{keys::cuda_graph::impl, "local"}}});
  }
  if (!request.training) {
    moves.push_back({"torchscript", {{"runtime", "torchscript"}, anyAttention}});
    moves.push_back({"aoti", {{"runtime", "aoti"}, anyAttention}});
    if (onGpu) moves.push_back({"aoti-graph", {{"runtime", "aoti"}, wholeGraph, anyAttention}, "aoti"});
  }
  std::ranges::move(backendMoves("execution", request), std::back_inserter(moves));
  moves.push_back({"compiled-layers", {compiled, {keys::compile::scope, "layer"}}});
  moves.push_back({"autotuned",
                   {compiled, {keys::compile::mode, onGpu ? "max-autotune" : "max-autotune-no-cudagraphs"}},
                   "compiled"});
  return {"execution", moves, 1.05};
}

Axis loaderWorkers(const Capabilities& capabilities) {
  Axis axis{"data", {{"", {}}}, 1.1};
  // Workers that wait for storage gain beyond the number of cores.
  for (std::int64_t count = 2; count <= std::clamp<std::int64_t>(capabilities.threads, 8, 32); count *= 2)
    axis.moves.push_back(
        {.label = std::to_string(count) + "-workers", .settings = {{keys::data::workers, count}}, .needs = "loader"});
  return axis;
}

/// Fits a model's axes to a script, whose task and own settings show only in the traits that its baseline reports.
std::vector<Axis> forScript(std::vector<Axis> space, const Capabilities& capabilities, bool onGpu) {
  const std::map<std::string, std::string> needs{{"bf16", "no bfloat16"},       {"tf32", "no tf32"},
                                                 {"bf16-weights", "inference"}, {"fp16", "inference"},
                                                 {"graph", "inference"},        {"compiled-graph", "inference"},
                                                 {"fused-adamw", "fusable"},    {"compiled-adamw", "optimizer"}};
  for (Axis& axis : space) {
    std::erase_if(axis.moves, [&](const Move& move) { return axis.apply({}, move).isChanged(keys::runtime); });
    for (Move& move : axis.moves) {
      if (needs.contains(move.label)) move.needs = needs.at(move.label);
      if (axis.name == "quantization" && !move.label.empty()) move.needs = "inference";
      if (move.label.ends_with("-adamw")) move.label.replace(move.label.find('-') + 1, std::string::npos, "optimizer");
    }
    if (axis.name == "precision") {
      axis.moves.push_back({.label = "no-autocast",
                            .settings = {{keys::precision::autocast, {}}},
                            .needs = "autocast",
                            .turnsOff = true});
    } else if (axis.name == "execution") {
      axis.moves.push_back({.label = "uncompiled",
                            .settings = {{keys::compile::enabled, false}},
                            .needs = "compiles",
                            .turnsOff = true});
    }
  }
  const auto single = [](const char* name, const char* label, const std::string& key, const Value& value) {
    return Axis{name, {{"", {}}, {.label = label, .settings = {{key, value}}, .needs = "loader"}}, 1.05};
  };
  if (onGpu) space.insert(space.begin(), single("pinning", "pinned", keys::data::pin_memory, true));
  space.insert(space.begin(),
               {loaderWorkers(capabilities), single("prefetching", "prefetch", keys::data::prefetch, 4)});
  return space;
}

/// Adds or removes a move's entries in a mapping such as torch_config. Gives `otherwise` for a scalar or empty result.
Value withEntries(Value mapping, const Value& entries, bool present, const Value& otherwise) {
  if (!entries.isMap()) return otherwise;
  for (const auto& [name, value] : entries.entries()) {
    if (present) mapping.set(name, value);
    if (!present) mapping.erasePath({name});
  }
  return mapping.entries().empty() ? otherwise : mapping;
}

}  // namespace

Settings Axis::apply(Settings settings, const Move& move) const {
  const Settings defaults;
  for (const Move& other : moves) {
    for (const auto& entry : other.settings) {
      const bool ownKey = name == "attention" || entry.first != keys::attention::backends;
      if (ownKey)
        settings.setAt(entry.first,
                       withEntries(settings.valueAt(entry.first), entry.second, false, defaults.valueAt(entry.first)));
    }
  }
  for (const auto& [key, value] : move.settings)
    settings.setAt(key, withEntries(settings.valueAt(key), value, true, value));
  if (move.turnsOff) settings.spellOutAt(move.settings.front().first);
  for (const auto& [key, value] : move.alongside) settings.setAt(key, value);
  if (!runsOnOnnxRuntime(settings)) settings.set(keys::onnxruntime::provider, {});
  if (settings.isChanged(keys::runtime)) {  // an exported model cannot carry cudnn.benchmark
    const Value benchmark = Value::map({{"torch.backends.cudnn.benchmark", true}});
    settings.set(keys::torch_config,
                 withEntries(settings[keys::torch_config], benchmark, false, defaults[keys::torch_config]));
  }
  if (settings.compiles()) return settings;
  for (const Field* field : settings.changedFields()) {
    if (field->section() == "compile" || field->key == keys::generation::compile_prefill)
      settings.setAt(field->key, defaults.valueAt(field->key));
  }
  return settings;
}

std::vector<Axis> searchSpace(const Study& study, const Objective& objective, const Capabilities& capabilities,
                              bool onGpu) {
  const bool training = study.conditions.training();
  const bool mayTrain = training || study.isCommand();
  MoveRequest request{capabilities, onGpu, training, {}};
  for (const Candidate& candidate : study.candidates) request.candidates.push_back(candidate.settings);
  std::vector<Axis> space{precision(onGpu, training), attention(onGpu)};
  if (onGpu) space.push_back(attentionCode(request));
  space.push_back(memoryFormat());
  if (onGpu) space.push_back(convolutionSearch());
  if (mayTrain) space.push_back(optimizer(onGpu, study.conditions.get(keys::workload::optimizer)));
  // Checkpointing never saves time, so it is tried only where memory matters.
  if (mayTrain && (objective.goal == Goal::Memory || objective.mostMemoryBytes)) space.push_back(checkpointing());
  space.push_back(execution(request));
  if (study.conditions.isChanged(keys::workload::accumulation)) {
    std::erase_if(space.back().moves, [&](const Move& move) {
      return Value(move.settings)[keys::cuda_graph::impl].text() == "full_iteration";
    });
  }
  if (study.conditions.generating() || (study.isCommand() && !training)) addDecoding(space, onGpu);
  if (!training) space.push_back({"quantization", withDefault(backendMoves("quantization", request)), 1.1});
  return study.isCommand() ? forScript(std::move(space), capabilities, onGpu) : space;
}

bool takesCompiling(const Settings& settings) {
  return holdsAnywhere(settings, [](const Settings& one) {
    return one.compiles() || one.isChanged(keys::runtime) || one.get(keys::training::optimizer) == "compiled" ||
           one.get(keys::attention::implementation) == "flex_attention";
  });
}

std::string labelOf(const Settings& settings, const std::vector<Axis>& space) {
  Words labels;
  for (const Axis& axis : space) {
    const Move* fullest = &axis.moves.front();
    for (const Move& move : axis.moves) {
      const auto holds = [&](const auto& entry) {
        if (move.turnsOff) return settings.isSpelledOutAt(entry.first);
        return settings.valueAt(entry.first) ==
               withEntries(settings.valueAt(entry.first), entry.second, true, entry.second);
      };
      if (move.settings.size() > fullest->settings.size() &&
          std::all_of(move.settings.begin(), move.settings.end(), holds))
        fullest = &move;
    }
    if (!fullest->label.empty()) labels.insert(labels.begin(), fullest->label);
  }
  for (const ModuleEntry& entry : moduleEntries(settings)) {
    Words names = split(entry.pattern, '.');
    std::erase_if(names, [](const std::string& name) { return name.find_first_of("*?[") != std::string::npos; });
    const std::string module = names.empty() ? "some" : elided(names.back(), 20);
    labels.push_back(entry.own.changedFields().empty() ? "except-" + module : module + "-" + labelOf(entry.own, space));
  }
  return labels.empty() ? "eager" : join(labels, "-");
}

}  // namespace tb
