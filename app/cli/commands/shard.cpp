#include <fmt/core.h>

#include "app/cli/commands/commands.h"
#include "app/cli/commands/shared_options.h"
#include "app/cli/input/shard_input.h"
#include "app/cli/output/output_file.h"
#include "app/cli/output/terminal.h"
#include "core/base/error.h"
#include "core/base/files.h"
#include "core/document/json.h"
#include "core/document/parse.h"
#include "core/settings/schema/lenient.h"
#include "core/sharding/plan_format.h"
#include "core/sharding/wording.h"
#include "core/targets/sharding_export.h"

namespace tb::cli {
namespace {

sharding::Plan planBest(sharding::Request request) {
  sharding::Plan first = sharding::makePlan(request);
  if (!first.ranking && hasErrors(first.diagnostics)) return first;
  if (!first.ranking || first.ranking->fittingCount == 0) {
    throw Error(Error::Kind::Invalid, "no_mesh_fits", "There is no best mesh.",
                first.ranking && first.ranking->meshCount > 0
                    ? "None fits. Try --checkpointing, --micro-batches or more devices; leave --mesh out to see the "
                      "nearest."
                    : sharding::rankingText(first));
  }
  request.settings = sharding::withMesh(request.settings, first.ranking->best.front().dims);
  return sharding::makePlan(std::move(request));
}

/// Sets the source span of each diagnostic whose value is in the settings file, and clears the others'.
void locateAll(Diagnostics& diagnostics, const ShardInput& input, const ShardArguments& arguments) {
  const Value root = parseDocument(input.text).root;
  for (Diagnostic& found : diagnostics) {
    const bool overridden = !arguments.mesh.empty() && found.path.back() == "axis_dims";
    Path path = input.where;
    path.insert(path.end(), found.path.begin(), found.path.end());
    const Value* written = root.findPath(spelledPath(root, path));
    if (written == nullptr || overridden) {
      found.span = {};
    } else if (found.span.line == 0) {
      found.span = markedSpan(*written);
    }
  }
}

void printFindings(const Diagnostics& diagnostics, const ShardInput& input) {
  for (const Diagnostic& found : diagnostics) {
    if (found.span.line > 0) {
      printDiagnostics({found}, input.file, input.text, stderr);
      continue;
    }
    const bool isError = found.severity == Severity::Error;
    printRaw(fmt::format("{} {} {}\n",
                         styled(isError ? "error:" : "warning:", isError ? Emphasis::Bad : Emphasis::Warning, stderr),
                         printable(found.message), styled("[" + found.code + "]", Emphasis::Muted, stderr)),
             stderr);
    if (found.fix) printLine("    Fix: " + sentence(found.fix->title), Emphasis::Plain, stderr);
  }
}

Value writeOut(const sharding::Plan& plan, const ShardInput& input, const ShardArguments& arguments) {
  const std::string& path = arguments.output;
  const PlanExport made = exportPlan(plan, findTarget(arguments.target), input.model, path);
  for (const std::string& note : made.notes) printLine("note: " + note, Emphasis::Muted, stderr);
  if (!path.empty()) {
    writeOutput(path, made.text, arguments);
    printLine(fmt::format("Wrote {} to {}.", sharding::meshText(plan.names, plan.dims), path), Emphasis::Plain, stderr);
  } else if (!arguments.json) {
    printRaw(made.text);
  }
  return Value::map({{"target", arguments.target},
                     {"text", made.text},
                     {"notes", made.notes},
                     {"written", path.empty() ? Value() : Value(path)}});
}

int shard(const ShardArguments& arguments) {
  const ShardInput input = ShardInput::load(arguments);
  sharding::Plan plan = arguments.mesh == "best" ? planBest(input.request) : sharding::makePlan(input.request);
  locateAll(plan.diagnostics, input, arguments);
  const bool ok = arguments.strict ? plan.diagnostics.empty() : !hasErrors(plan.diagnostics);
  if (!arguments.json && arguments.target.empty()) {
    printPlan(plan);
    std::fflush(stdout);
  }
  printFindings(plan.diagnostics, input);
  const Value exported = ok && !arguments.target.empty() ? writeOut(plan, input, arguments) : Value();
  if (arguments.json) {
    Value answer = sharding::toValue(plan);
    answer.set("ok", ok);
    answer.set("export", exported);
    printRaw(toJson(answer));
  }
  return ok ? 0 : 1;
}

}  // namespace

void addShard(CommandLine& line) {
  const auto [command, arguments] =
      line.add(line.root(), "shard", "Plan how a model is split over devices, and rank the meshes", shard);
  const auto addCount = [&command = command](const char* name, auto& count, const char* description,
                                             std::int64_t most) {
    return command.add_option(name, count, description)
        ->check(CLI::Range(std::int64_t{1}, most).description(""))
        ->type_name("N");
  };
  constexpr std::int64_t kMost = 1 << 30;
  CLI::Option* model = command.add_option("MODEL|STUDY", arguments.input, "A model's config.json is enough");
  command.add_option("--params", arguments.params, "In place of a model: paths and their shapes, flat or nested")
      ->type_name("FILE")
      ->excludes(model);
  CLI::Option* settings =
      command.add_option("--settings", arguments.settings, "Settings or a job file, for the mesh, rules and dtypes")
          ->type_name("FILE");
  command.add_option("--candidate", arguments.candidate, "The study's candidate to plan (default: its baseline)")
      ->type_name("NAME")
      ->excludes(settings);
  command
      .add_option("--framework", arguments.framework,
                  "What will run the job (default: pytorch, unless the job is EasyDeL's)")
      ->transform(CLI::IsMember({"pytorch", "easydel"}, CLI::ignore_case));
  command.add_option("--mesh", arguments.mesh, "Sizes such as fsdp=-1,tp=8 or 1,-1,1,8,1; or best")->type_name("SIZES");
  addCount("--devices", arguments.devices, "Over all hosts", sharding::kMaxDevices)->required();
  addCount("--hosts", arguments.hosts, "Default: one for every 8 devices", sharding::kMaxDevices);
  command.add_option("--gpu", arguments.gpu, "The GPU whose memory to fit (default: this machine's, else H100)")
      ->type_name("NAME");
  command.add_option("--memory", arguments.memory, "Memory per device, overriding the GPU's, such as 40GiB")
      ->type_name("SIZE");
  command.add_option("--task", arguments.task, "Default: a study's, else training")
      ->transform(CLI::IsMember({"training", "inference"}, CLI::ignore_case));
  addCount("--batch-size", arguments.batchSize, "Global batch size (default: a study's, else one per device)", kMost);
  addCount("--sequence-length", arguments.sequenceLength, "Default: a study's, else up to 2,048", kMost);
  addCount("--micro-batches", arguments.microBatches,
           "Micro-batches per step (default: a study's accumulation, else 1)", kMost);
  command.add_option("--dtype", arguments.dtype, "The weights' dtype (default: precision.weights, else as loaded)")
      ->type_name("NAME");
  command
      .add_option("--optimizer", arguments.optimizer,
                  "The optimizer whose state to count (default: a study's, else adamw)")
      ->transform(CLI::IsMember(sharding::optimizerNames(), CLI::ignore_case));
  command.add_flag("--checkpointing", arguments.checkpointing, "Recompute each layer in the backward pass");
  addCount("--top", arguments.top, "The meshes to list (default: 10)", sharding::kMaxMeshes);
  command.add_flag("--strict", arguments.strict, "Fail on warnings too, such as a mesh that does not fit");
  Words names;
  for (const Target* one : shardingTargets()) names.push_back(one->name);
  CLI::Option* target = command.add_option("--export", arguments.target, "Write the plan for a framework")
                            ->transform(CLI::IsMember(names, CLI::ignore_case));
  command.add_option("-o,--output", arguments.output, "The file for --export (default: standard output)")
      ->type_name("FILE")
      ->needs(target);
  command.add_option("--model", arguments.model, "The model that an export loads (default: the one planned)")
      ->type_name("MODEL")
      ->needs(target);
  command.add_flag("-y,--yes", arguments.yes, "Replace that file if it exists");
  command.add_flag("--trust-remote-code", arguments.trustRemoteCode,
                   "Let a Hugging Face model run its own code and pickles");
}

}  // namespace tb::cli
