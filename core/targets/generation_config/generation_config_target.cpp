#include "core/targets/generation_config/generation_config_target.h"

#include <fmt/core.h>

namespace tb {
namespace {

constexpr const char* kCache = "cache_implementation";
constexpr const char* kNoCompile = "disable_compile";
/// The only mode in which generate() compiles, since a file cannot hold a compile_config.
constexpr const char* kMode = "reduce-overhead";

bool claims(const Value& root, Dialect dialect) {
  return !isCommandLine(dialect) &&
         hasAnyKey(root, {kCache, kNoCompile, "_from_model_config", "eos_token_id", "bos_token_id",
                          "decoder_start_token_id"}) &&
         !hasAnyKey(root, {"model_type", "architectures", "model", "model_name_or_path", "base_model", "output_dir"});
}

JobReading read(const JobView& job) {
  const Value& root = job.root;
  JobReading reading;
  reading.kind = "generation config";
  reading.normalized = root;
  reading.adopt(keys::workload::task, "generation");
  reading.adopt(keys::workload::new_tokens, root["max_new_tokens"]);
  if (!root["compile_config"].isNull()) {
    reading.error("compile_config_in_file", {"compile_config"},
                  "transformers takes compile_config only as an object in Python, and refuses a file that has it.",
                  Fix{"Remove it", {Edit::remove({"compile_config"})}});
  }
  const std::string& cache = root[kCache].text();
  if (cache == "static" || cache == "dynamic") {
    reading.adopt(keys::generation::cache, cache, {kCache});
  } else if (!root[kCache].isNull()) {
    reading.standsIn(kCache, "Only the dynamic and the static cache can be measured.");
  }
  if (cache == "static" && !root[kNoCompile].isTrue() && !job.context.onCpu()) {
    reading.adopt(keys::compile::enabled, true);
    reading.adopt(keys::compile::mode, kMode);
  }
  reading.suggest("dynamic", {{"compile", {}}, {keys::generation::cache, "dynamic"}});
  reading.suggest("static", {{"compile", {}}, {keys::generation::cache, "static"}});
  if (!job.context.onCpu()) {
    reading.suggest(
        "static-compiled",
        {{keys::generation::cache, "static"}, {keys::compile::enabled, true}, {keys::compile::mode, kMode}});
  }
  return reading;
}

void plan(ExportPlan& plan) {
  const Settings& settings = plan.settings;
  const std::string& wanted = settings.get(keys::generation::cache);
  if (!wanted.empty()) {
    plan.set({kCache}, wanted);
    plan.written(keys::generation::cache, kCache);
  }
  const bool isStatic = (wanted.empty() ? plan.job.root[kCache].text() : wanted) == "static";
  const bool compiles =
      isStatic && settings.compiles() && settings.get(keys::compile::mode) == kMode && !plan.job.context.onCpu();
  // On a GPU, a static cache alone makes generate() compile.
  if (isStatic && (compiles || !wanted.empty())) plan.setUnless(false, {kNoCompile}, !compiles);
  if (compiles) {
    for (const std::string& key : Words{keys::compile::enabled, keys::compile::mode})
      plan.written(key, "what generate() does with a static cache");
  } else {
    plan.unsupportedSection(
        "compile",
        fmt::format("From this file, generate() compiles only on a GPU, with a static cache, and in the mode {}.",
                    kMode));
  }
}

std::string usage(std::string_view /*fileName*/, std::string_view /*layout*/, bool /*training*/) {
  return "# from_pretrained reads generation_config.json from the model's folder.\nmodel.generate(**inputs)\n";
}

}  // namespace

Target generationConfigTarget() {
  return {.name = "generation-config",
          .label = "A model's generation_config.json",
          .layouts = {{"config", "Config", {FileFormat::Json}}},
          .claims = claims,
          .read = read,
          .planners = {plan},
          .limits = "generation_config.json has no key for it. The python and tunebench targets can carry it.",
          .usage = usage};
}

}  // namespace tb
