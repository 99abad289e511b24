#include "core/targets/automodel/recipe.h"

#include <array>
#include <cstdlib>

#include "core/document/python_literal.h"
#include "core/document/scripts/variables.h"

namespace tb::automodel {
namespace {

Value typeText(const std::string& text) {
  constexpr std::size_t kLongestLiteral = 1000;
  if (text == "none") return {};
  if (text == "true" || text == "false") return text == "true";
  return text.size() > kLongestLiteral ? text : parsePythonLiteral(text).value_or(text);
}

std::string withVariables(const std::string& text, Words& unset) {
  return expandVariables(text, true, [&](std::string_view expression) -> std::optional<std::string> {
    constexpr std::string_view kOldPrefix = "oc.env:";
    expression = trimmed(expression);
    if (expression.starts_with(kOldPrefix)) expression.remove_prefix(kOldPrefix.size());
    const std::size_t comma = expression.find(',');
    const std::string name(trimmed(expression.substr(0, comma)));
    if (const char* value = std::getenv(name.c_str())) return value;
    if (comma != std::string_view::npos) return std::string(trimmed(expression.substr(comma + 1)));
    unset.push_back(name);
    return std::nullopt;
  });
}

/// Applies `change` to every string in a nested value.
template <typename Change>
Value mapTexts(const Value& value, const Change& change) {
  if (value.isText()) return change(value.text());
  Value::List items;
  Value::Map entries;
  for (const Value& item : value.items()) items.push_back(mapTexts(item, change));
  for (const auto& [key, item] : value.entries()) entries.emplace_back(key, mapTexts(item, change));
  return value.isList() ? Value(items) : value.isMap() ? Value(entries) : value;
}

/// Quotes a string that Automodel would parse again, and escapes its dollar signs against variable expansion.
Value protect(const std::string& text) {
  if (!contains(text, "$") && typeText(text) == Value(text)) return text;
  return join(split(toPython(text), '$'), "\\x24");
}

}  // namespace

Value retype(const Value& written, Words& unset) {
  return mapTexts(written, [&](const std::string& text) {
    return typeText(contains(text, "$") ? withVariables(text, unset) : text);
  });
}

Value spellFor(const Value& value, Dialect dialect) {
  Value safe = mapTexts(value, protect);
  if (!isCommandLine(dialect) || safe.isText()) return safe;
  return safe.isNull() ? "none" : safe.isFlag() ? lowered(toPython(safe)) : toPython(safe);
}

Value Recipe::operator[](std::string_view path) const {
  const bool isOverride = isCommandLine(job_.dialect) || !job_.context.overrides.empty();
  return mapTexts(valueAt(job_.root, path), [&](const std::string& text) {
    Words unset;
    const Value once = retype(text, unset);
    // Automodel parses an override as a whole, and then parses the strings inside it.
    return !unset.empty() ? Value() : isOverride && !once.isText() ? retype(once, unset) : once;
  });
}

std::string Recipe::strategy() const {
  const std::string name = has("distributed.strategy") ? lowered((*this)["distributed.strategy"].text()) : "fsdp2";
  return name == "mfsdp" || name == "megatron-fsdp" ? "megatron_fsdp" : name;
}

Recipe::Compiling Recipe::compiling() const {
  if (isSpeculative()) return Compiling::WholeModel;
  if ((*this)["distributed.pp_size"].number() > 1) return Compiling::Never;
  return strategy() == "fsdp2" ? Compiling::PerLayer : Compiling::WholeModel;
}

const char* Recipe::layerSwitch() const {
  return has("fsdp") && !has("distributed") ? "fsdp.enable_compile" : "distributed.enable_compile";
}

bool Recipe::compilesLayers() const {
  const bool implied =
      isTruthy((*this)["distributed.enable_async_tensor_parallel"]) && (*this)["distributed.tp_size"].number() > 1;
  return compiling() == Compiling::PerLayer && (isTruthy((*this)[layerSwitch()]) || implied);
}

std::string Recipe::className() const {
  const Value& recipe = job_.root["recipe"];
  return recipe.isMap() ? recipe["_target_"].text() : recipe.text();
}

bool Recipe::isFragment() const {
  return !hasAnyKey(job_.root, {"recipe", "recipe_args", "step_scheduler", "dataset", "dataloader", "optimizer"}) &&
         !hasAnyKey(job_.root["model"], {"_target_", "pretrained_model_name_or_path"});
}

bool Recipe::readsAutocast() const {
  const std::string name = className().empty() ? job_.root["model"]["_target_"].text() : className();
  const auto isKind = [&](const char* kind) { return contains(name, kind); };
  return isFragment() || (className().empty() && has("dllm")) ||
         std::ranges::any_of(std::array{"Encoder", "SequenceClassification", "EmbeddingDistill", "Diffusion"}, isKind);
}

bool Recipe::readsSdpaMethod() const {
  const std::string name = className();
  return !isSpeculative() && (name.empty() || contains(name, "NextTokenPrediction") || contains(name, "SFTRecipe"));
}

}  // namespace tb::automodel
