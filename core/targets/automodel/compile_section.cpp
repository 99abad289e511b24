// Reads a recipe's compile section as Automodel does, and the per-layer switch that replaces it under fsdp2.

#include <fmt/core.h>

#include "core/document/python_literal.h"
#include "core/settings/sections/compile_arguments.h"
#include "core/targets/automodel/recipe.h"
#include "core/targets/compile_call.h"

namespace tb::automodel {
namespace {

using Compiling = Recipe::Compiling;

constexpr const char* kLimit = "dynamo_cache_size_limit";
const Words kFields{"enabled", "mode", "fullgraph", "dynamic", "backend", "options", kLimit};

void warnAboutKeys(const Value& section, JobReading& reading) {
  for (const auto& entry : section.entries()) {
    if (contains(kFields, entry.first)) continue;
    const Path path{"compile", entry.first};
    auto [hint, fix] = guessKey(section, path, kFields);
    if (entry.first.ends_with("_limit") && section.find(kLimit) == nullptr) {
      hint = fmt::format(" Did you mean {}?", kLimit);
      fix = {fmt::format("Rename to {}", kLimit), {Edit::rename(path, kLimit)}};
    }
    fix.safe = false;  // the rename would make an ignored key take effect
    reading.warn("unknown_key", path,
                 fmt::format("Automodel silently ignores compile.{}.{}", elided(entry.first, 60), hint), fix);
  }
}

/// Converts the value as Python's dict() would; empty if that would raise.
std::optional<Value> asMapping(const Value& options) {
  if (options.isMap()) return options;
  Value mapping = Value::map();
  for (const Value& pair : options.items()) {
    if (pair.items().size() != 2) return std::nullopt;
    mapping.set(pair.items().front().text(), pair.items().back());
  }
  return options.isList() || !isTruthy(options) ? std::optional(mapping) : std::nullopt;
}

/// Release 0.5 passes the options on as keywords of torch.compile.
void checkOptionsAsKeywords(CompileCall& call, JobReading& reading) {
  const Value options = std::exchange(call.options, Value::map());
  for (const auto& [name, value] : options.entries()) {
    if (name == "mode") call.mode = value;
    if (name == "backend") call.backend = value;
    if (name == "dynamic") call.dynamic = value;
    if (name == "fullgraph") call.fullgraph = value;
    if (contains(Words{"mode", "backend", "dynamic", "fullgraph"}, name)) continue;
    reading.error("eager_fallback_options_too_early", call.pathOf("options"),
                  "Before release 0.6, Inductor's options make Automodel log one line and train uncompiled.",
                  Fix{"Remove the options", {Edit::remove(call.pathOf("options"))}});
    return;
  }
}

Value keywordsOf(const CompileCall& call) {
  Value keywords = Value::map({{"fullgraph", call.fullgraph}, {"dynamic", call.dynamic}});
  isTruthy(call.options) ? keywords.set("options", call.options) : keywords.set("mode", call.mode);
  if (!call.backend.isNull()) keywords.set("backend", call.backend);
  return keywords;
}

void readEnabled(const Recipe& recipe, const Value& section, const JobView& job, JobReading& reading) {
  const Capabilities& capabilities = job.context.capabilities;
  const Value limit = section.find(kLimit) != nullptr ? section[kLimit] : Value(kMinRecompileLimit);
  if (!limit.number() && !limit.isFlag()) {
    reading.error("limit_not_number", {"compile", kLimit},
                  fmt::format("{} must be a number, not {}.", kLimit, shown(limit)),
                  Fix{"Use 256", {Edit::set({"compile", kLimit}, kMinRecompileLimit)}});
  } else if (!(limit.number() >= kMinRecompileLimit)) {
    reading.warn("limit_raised", {"compile", kLimit}, "Automodel never lets the recompile limit fall below 256.",
                 Fix{"Use 256", {Edit::set({"compile", kLimit}, kMinRecompileLimit)}});
  }
  CompileCall call = CompileCall::from(section, {"compile"});
  if (section.find("mode") == nullptr) call.mode = "default";
  if (section.find("dynamic") == nullptr) call.dynamic = false;
  const auto options = asMapping(call.options);
  if (!options) {
    reading.error("options_not_mapping", call.pathOf("options"),
                  "options must map Inductor's options to values, as in {max_autotune: true}.",
                  respellAsNull(call.options, call.pathOf("options")));
  }
  call.options = options.value_or(Value::map());
  if (job.context.release.before(6)) checkOptionsAsKeywords(call, reading);
  if (isTruthy(call.options) && call.hasMode()) {
    reading.diagnostics.push_back(modeWithOptions(call.mode, call.options, {"compile"}, capabilities));
    reading.diagnostics.back().code = "mode_with_options";
  }
  const std::size_t first = reading.diagnostics.size();
  call.check(capabilities, reading);
  for (std::size_t index = first; index < reading.diagnostics.size(); ++index) {
    Diagnostic& found = reading.diagnostics[index];
    if (found.severity != Severity::Error) continue;
    found.code = "eager_fallback_" + (found.code == "option_wrong_type" ? "option_type" : found.code);
    if (!recipe.isSpeculative()) found.message += " Automodel would log one line, and train uncompiled.";
  }
  const Value inForce = limit.number() > kMinRecompileLimit ? limit : Value(kMinRecompileLimit);
  reading.normalized = Value::map({{"enabled", true}, {"compile_kwargs", keywordsOf(call)}, {kLimit, inForce}});
  call.adoptInto(reading);
  reading.adopt(keys::compile::recompile_limit, inForce);
}

void reportIgnored(const Recipe& recipe, bool sectionIsOn, JobReading& reading) {
  const Path layerSwitch = pathOf(recipe.layerSwitch());
  const Edit sectionOff = Edit::set({"compile", "enabled"}, false);
  if (recipe.compiling() == Compiling::Never) {
    for (const Path& path : {Path{"compile", "enabled"}, layerSwitch}) {
      if (!isTruthy(recipe[join(path, ".")])) continue;
      reading.warn("compile_ignored", path, "With pipelining (pp_size above 1), Automodel silently compiles nothing.",
                   Fix{"Turn it off", {Edit::set(path, false)}});
    }
  } else if (sectionIsOn) {
    reading.warn(
        "compile_ignored", {"compile", "enabled"},
        fmt::format("Under fsdp2{}, Automodel silently ignores the compile section. What compiles there is {}, "
                    "which tunebench measures as compile.scope: layer.",
                    recipe.has("distributed.strategy") ? "" : ", the default strategy", recipe.layerSwitch()),
        Fix{"Compile each layer instead", {Edit::set(layerSwitch, true), sectionOff}});
  }
}

void checkStrategy(const Recipe& recipe, JobReading& reading) {
  const Words strategies{"fsdp2", "ddp", "megatron_fsdp"};
  const Path path{"distributed", "strategy"};
  if (!contains(strategies, recipe.strategy())) {
    const std::string guess = closest(recipe.strategy(), strategies).value_or("fsdp2");
    reading.warn("unknown_strategy", path, fmt::format("The strategies are {}.", listed(strategies, "and")),
                 Fix{"Use " + guess, {Edit::set(path, guess)}});
  } else if (recipe.strategy() != "fsdp2" && recipe.has("distributed.enable_compile")) {
    Fix fix{"Remove it", {Edit::remove({"distributed", "enable_compile"})}};
    if (isTruthy(recipe["distributed.enable_compile"])) {
      fix.title = "Use the compile section instead";
      fix.edits.push_back(Edit::set({"compile", "enabled"}, true));
    }
    reading.error("enable_compile_needs_fsdp2", {"distributed", "enable_compile"},
                  fmt::format("Only fsdp2 has enable_compile, so Automodel rejects it under {}.", recipe.strategy()),
                  fix);
  }
}

}  // namespace

void readCompile(const Recipe& recipe, const JobView& job, JobReading& reading) {
  const Value section = recipe["compile"];
  const bool enabled = isTruthy(section["enabled"]);
  if (!section.isMap() && !section.isNull()) {
    const Value meant =
        section.isFlag() ? Value::map({{"enabled", section}}) : Value::map({{"enabled", true}, {"mode", section}});
    reading.error(
        "section_not_mapping", {"compile"},
        fmt::format("compile must be a mapping, such as {{enabled: true}}, not {}.", shown(section)),
        section.isList() ? std::nullopt : std::optional(Fix{"Use " + shown(meant), {Edit::set({"compile"}, meant)}}));
  }
  reading.normalized = Value::map({{"enabled", false}});
  if (recipe.compiling() == Compiling::WholeModel) {
    if (enabled) readEnabled(recipe, section, job, reading);
  } else {
    reportIgnored(recipe, enabled, reading);
    reading.normalized.set("enable_compile", recipe.compilesLayers());
  }
  if (recipe.compilesLayers()) {
    for (const auto& [key, value] :
         Value::Map{{"enabled", true}, {"scope", "layer"}, {"recompile_limit", kMinRecompileLimit}}) {
      reading.adopt("compile." + key, value);
    }
  }
  if (reading.settings.compiles()) reading.adopt(keys::compile::capture_scalar_outputs, true);
  checkStrategy(recipe, reading);
  warnAboutKeys(section, reading);
  warnAboutTruth(reading, section["enabled"], {"compile", "enabled"});
  warnAboutTruth(reading, recipe[recipe.layerSwitch()], pathOf(recipe.layerSwitch()));
}

}  // namespace tb::automodel
