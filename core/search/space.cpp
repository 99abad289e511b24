#include "core/search/space.h"

namespace tb {
namespace {

Axis precision(bool onGpu, bool training) {
  std::vector<Move> moves{{"", {}}, {"bf16", {{"precision.autocast", "bfloat16"}}}};
  // In training, weights of half the width lose small updates, which no check of one step can see.
  if (!training) moves.push_back({"bf16-weights", {{"precision.weights", "bfloat16"}}});
  if (onGpu) {
    moves.push_back({"tf32", {{"precision.tf32", true}}});
    moves.push_back({"fp16", {{"precision.autocast", "float16"}, {"precision.grad_scaler", training}}});
  }
  return {"precision", moves, 1.3};
}

Axis attention(bool onGpu) {
  std::vector<Move> moves{{"", {}}};
  for (const std::string& backend : onGpu ? Words{"cudnn", "flash", "efficient", "math"} : Words{"math"}) {
    moves.push_back({backend, {{"attention.backends", Words{backend}}}});
  }
  return {"attention", moves, 1.1};
}

Axis execution(bool onGpu, bool training) {
  const std::pair<std::string, Value> compiled{"compile.enabled", true};
  const std::pair<std::string, Value> wholeGraph{"cuda_graph.impl", "full_iteration"};
  const std::pair<std::string, Value> anyAttention{"attention.backends", Value::list()};  // libtorch chooses its own
  std::vector<Move> moves{{"", {}}};
  if (onGpu) moves.push_back({"graph", {wholeGraph}});
  moves.push_back({"compiled", {compiled}});
  if (onGpu) {
    moves.push_back({"reduce-overhead", {compiled, {"compile.mode", "reduce-overhead"}}, "compiled"});
    moves.push_back({"compiled-graph", {compiled, wholeGraph}, "compiled"});
    moves.push_back({"layer-graphs", {{"cuda_graph.impl", "local"}}});
  }
  if (!training) {
    moves.push_back({"torchscript", {{"runtime", "torchscript"}, anyAttention}});
    moves.push_back({"aoti", {{"runtime", "aoti"}, anyAttention}});
    if (onGpu) moves.push_back({"aoti-graph", {{"runtime", "aoti"}, wholeGraph, anyAttention}, "aoti"});
  }
  moves.push_back({"compiled-layers", {compiled, {"compile.scope", "layer"}}});
  moves.push_back(
      {"autotuned", {compiled, {"compile.mode", onGpu ? "max-autotune" : "max-autotune-no-cudagraphs"}}, "compiled"});
  return {"execution", moves, 1.05};
}

}  // namespace

Settings Axis::apply(Settings settings, const Move& move) const {
  const Settings defaults;
  for (const Move& other : moves) {
    for (const auto& entry : other.settings) {
      const bool ownKey = name == "attention" || !entry.first.starts_with("attention.");
      if (ownKey) settings.set(entry.first, defaults[entry.first]);
    }
  }
  for (const auto& [key, value] : move.settings) settings.set(key, value);
  if (settings.compiles()) return settings;
  for (const Field* field : settings.changedFields()) {
    if (field->section() == "compile") settings.set(field->key, defaults[field->key]);
  }
  return settings;
}

std::vector<Axis> searchSpace(bool onGpu, bool training) {
  return {precision(onGpu, training), attention(onGpu), execution(onGpu, training)};
}

std::string labelOf(const Settings& settings, const std::vector<Axis>& space) {
  Words labels;
  for (const Axis& axis : space) {
    const Move* fullest = &axis.moves.front();
    for (const Move& move : axis.moves) {
      const auto holds = [&](const auto& entry) { return settings[entry.first] == entry.second; };
      if (move.settings.size() > fullest->settings.size() &&
          std::all_of(move.settings.begin(), move.settings.end(), holds))
        fullest = &move;
    }
    if (!fullest->label.empty()) labels.insert(labels.begin(), fullest->label);
  }
  return labels.empty() ? "eager" : join(labels, "-");
}

}  // namespace tb
