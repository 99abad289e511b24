#include "core/targets/torch/torch_target.h"

#include <fmt/core.h>

#include "core/document/python_literal.h"
#include "core/document/scalar.h"
#include "core/settings/sections/compile_arguments.h"
#include "core/targets/compile_call.h"

namespace tb {
namespace {

const Words kArguments{"fullgraph", "dynamic",       "backend",         "mode",
                       "options",   "disable",       "recompile_limit", "isolate_recompiles",
                       "name",      "dynamic_shapes"};

bool recognises(const Value& root, Dialect dialect) {
  return !isCommandLine(dialect) &&
         hasAnyKey(root, {"fullgraph", "dynamic", "backend", "mode", "options", "disable", "recompile_limit"}) &&
         !hasAnyKey(root,
                    {"version", "model", "runtime", "compile", "attention", "precision", "cuda_graph", "torch_config"});
}

/// recompile_limit became an argument in torch 2.13. Without a chosen release, the user's own torch decides.
bool takesLimit(const JobContext& context) {
  if (context.release.number != 0) return context.release.from(2013);
  const std::string& version = context.capabilities.torchVersion;
  return !version.starts_with("2.11.") && !version.starts_with("2.12.");
}

Value normalized(const Value& root, const CompileCall& call, const Capabilities& capabilities) {
  Value inductor = Value::map();
  Value passedOn = Value::map();
  if (call.onInductor()) {
    if (const Value& expanded = capabilities.modeOptions[call.mode.text()]; expanded.isMap()) inductor = expanded;
    for (const auto& [name, value] : call.options.entries()) inductor.set(replaced(name, '-', '_'), value);
  } else {
    if (call.hasMode()) passedOn.set("mode", call.mode);
    if (isTruthy(call.options)) passedOn.set("options", call.options);
  }
  return Value::map({{"backend", call.backend.isNull() ? "inductor" : call.backend},
                     {"fullgraph", call.fullgraph},
                     {"dynamic", call.dynamic},
                     {"disable", root.find("disable") != nullptr ? root["disable"] : Value(false)},
                     {"recompile_limit", root["recompile_limit"]},
                     {"inductor_config", inductor},
                     {"backend_kwargs", passedOn}});
}

JobReading read(const JobView& job) {
  const Value& root = job.root;
  const Capabilities& capabilities = job.context.capabilities;
  JobReading reading;
  reading.kind = "arguments";
  for (const auto& [name, value] : root.entries()) {
    if (contains(kArguments, name)) continue;
    auto [hint, fix] = guessKey(root, {name}, kArguments);
    if (name == "cache_size_limit")
      fix = {"Rename to recompile_limit",
             {Edit::rename({name}, "recompile_limit")},
             !hasAnyKey(root, {"recompile_limit"})};
    reading.error("unknown_argument", {name},
                  fmt::format("torch.compile has no argument {}.{}", elided(name, 60), hint), fix);
    reading.diagnostics.back().span = value.source().key;
  }
  const CompileCall call = CompileCall::from(root, {});
  if (!call.mode.isNull() && !call.options.isNull()) {
    reading.diagnostics.push_back(modeWithOptions(call.mode, call.options, {}, capabilities));
  }
  if (isTruthy(call.options) && !call.options.isMap() && call.onInductor() && !respellAsNull(call.options, {})) {
    reading.error("options_not_mapping", {"options"},
                  "options must map Inductor's options to values, as in {max_autotune: true}.");
  } else if (call.options.isText() && call.mode.isNull() && call.onInductor() && isTruthy(call.options)) {
    reading.error("options_not_mapping", {"options"}, "options must be a mapping or null.",
                  respellAsNull(call.options, {"options"}));
  }
  call.check(capabilities, reading);
  warnAboutTruth(reading, root["disable"], {"disable"});
  const Value& limit = root["recompile_limit"];
  if (root.find("recompile_limit") != nullptr && !takesLimit(job.context)) {
    reading.error("unknown_argument", {"recompile_limit"},
                  "Before torch 2.13, set torch._dynamo.config.recompile_limit instead.",
                  Fix{"Remove it", {Edit::remove({"recompile_limit"})}});
  } else if (!limit.isNull() && !limit.number()) {
    const Value meant = typeScalar(spelling(limit));
    reading.error("limit_not_number", {"recompile_limit"},
                  fmt::format("recompile_limit must be a number or null, not {}.", shown(limit)),
                  meant.isInteger() ? Fix{"Use " + shown(meant), {Edit::set({"recompile_limit"}, meant)}, true}
                                    : respellAsNull(limit, {"recompile_limit"}));
  }
  reading.normalized = normalized(root, call, capabilities);
  if (!isTruthy(root["disable"])) {
    call.adoptInto(reading);
    reading.adopt(keys::compile::recompile_limit, limit);
  }
  reading.suggest("eager", {{"compile", {}}});
  reading.suggest("compiled", {{"compile", {}}, {keys::compile::enabled, true}});
  return reading;
}

void plan(ExportPlan& plan) {
  const Settings& settings = plan.settings;
  plan.setUnless(false, {"disable"}, !settings.compiles());
  plan.written(keys::compile::enabled, settings.compiles() ? "a call of torch.compile" : "disable");
  if (!settings.compiles()) return;
  if (plan.isNew() || !plan.job.root["backend"].isNull() || settings.isChanged(keys::compile::backend)) {
    plan.set({"backend"}, settings[keys::compile::backend]);
  }
  planModeOrOptions(plan, {});
  plan.setUnless(false, {"fullgraph"}, settings[keys::compile::fullgraph]);
  plan.setUnless({}, {"dynamic"}, settings[keys::compile::dynamic]);
  const bool limited = settings.isChanged(keys::compile::recompile_limit);
  if (!takesLimit(plan.job.context)) {
    plan.unsupported(keys::compile::recompile_limit, "It is an argument only from torch 2.13.");
  } else if (settings[keys::compile::recompile_limit].integer() > 256) {
    plan.unsupported(keys::compile::recompile_limit,
                     "Above 256 it needs torch._dynamo.config.accumulated_recompile_limit, which is not an argument.");
  } else if (limited || plan.before.settings.isChanged(keys::compile::recompile_limit)) {
    plan.set({"recompile_limit"}, limited ? settings[keys::compile::recompile_limit] : Value());
  }
  for (const char* name : {"backend", "fullgraph", "dynamic", "recompile_limit"})
    plan.written(std::string("compile.") + name, name);
}

std::string usage(std::string_view fileName, std::string_view /*layout*/, bool /*training*/) {
  return fmt::format("with open({}) as file:\n    model = torch.compile(model, **yaml.safe_load(file))\n",
                     toPython(fileName));
}

}  // namespace

Target torchTarget() {
  return {.name = "torch",
          .label = "torch.compile's arguments",
          .layouts = {{"arguments", "Arguments", {FileFormat::Yaml, FileFormat::Json}}},
          .releases = {"2.11", "2.13"},
          .recognises = recognises,
          .read = read,
          .planners = {plan},
          .limits = "torch.compile has no argument for it. The python and tunebench targets can carry it.",
          .usage = usage};
}

}  // namespace tb
