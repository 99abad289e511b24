#include "app/cli/config_commands.h"

#include <CLI/CLI.hpp>

#include "app/cli/command_line.h"
#include "app/cli/placement_options.h"
#include "app/cli/shard.h"
#include "core/sharding/wording.h"
#include "core/targets/plan_export.h"

namespace tb::cli {
namespace {

constexpr const char* kTargets = "tunebench, automodel, megatron, aitune, easydel, transformers, torch or python";

void addJobOptions(CLI::App& command, ConfigArguments& arguments, const char* targetDefault) {
  command.add_option("--target", arguments.target, std::string(kTargets) + " (default: " + targetDefault + ")")
      ->type_name("NAME");
  command.add_option("--target-version", arguments.targetVersion, "The framework's release, where its rules differ")
      ->type_name("X.Y");
  command.add_option("--gpu", arguments.gpu, "Check for this GPU, such as H100 or 8.6, in place of this machine's")
      ->type_name("NAME");
  command.add_option("--devices", arguments.devices, "The devices that a mesh is for, over all hosts")
      ->check(CLI::Range(1, 1 << 30).description(""))
      ->type_name("N");
  command.add_option("--hosts", arguments.hosts, "The hosts that they are on")
      ->check(CLI::Range(1, 1 << 30).description(""))
      ->type_name("N");
}

void addOverrides(CLI::App& command, ConfigArguments& arguments) {
  command.add_option("OVERRIDES", arguments.overrides, "After --, the overrides that the job is started with");
}

void addWriteOptions(CLI::App& command, ConfigArguments& arguments) {
  command.add_flag("--dry-run", arguments.dryRun, "Show what would be written, and write nothing");
  command.add_flag("-y,--yes", arguments.yes, "Do not ask before changing or replacing a file");
}

void addValidate(CommandLine& line) {
  const auto [command, arguments] =
      line.add(line.root(), "validate", "Check a study, settings or a framework's job file", validate);
  command.add_option("FILE", arguments.input, "YAML, JSON or a launch script")->required();
  addOverrides(command, arguments);
  addJobOptions(command, arguments, "detected");
  command.add_flag("--strict", arguments.strict, "Fail on warnings too");
  command.add_flag("--fix", arguments.fix, "Rewrite deprecated and mistyped spellings in place");
  addPlacementOptions(command, arguments);
  addWriteOptions(command, arguments);
}

void addImport(CommandLine& line) {
  const auto [command, arguments] =
      line.add(line.root(), "import", "Make a study from a job file, with its settings as the baseline", importJob);
  command.add_option("FILE", arguments.input, "A framework's job file")->required();
  addOverrides(command, arguments);
  addJobOptions(command, arguments, "detected");
  command.add_option("--model", arguments.model, "The model to measure (default: the job's)")->type_name("MODEL");
  command.add_option("-o,--output", arguments.output, "A new file to write (default: standard output)")
      ->type_name("FILE");
}

void addExport(CommandLine& line) {
  const auto [command, arguments] =
      line.add(line.root(), "export", "Write a candidate's settings for a job", exportSettings);
  command.add_option("SETTINGS|RESULT", arguments.input, "A result folder, a study, settings or another job file")
      ->required();
  addJobOptions(command, arguments, "that of the --into file, else tunebench");
  command.add_option("--candidate", arguments.candidate, "Which one (default: the winner)")->type_name("NAME");
  CLI::Option* into = command.add_option("--into", arguments.into, "A job file to change in place")->type_name("FILE");
  command.add_option("-o,--output", arguments.output, "A new file to write (default: standard output)")
      ->type_name("FILE")
      ->excludes(into);
  command.add_option("--format", arguments.format, "Of a new file (default: by its name, else yaml)")
      ->transform(CLI::IsMember({"yaml", "json", "flags", "python"}, CLI::ignore_case));
  command
      .add_option("--layout", arguments.layout,
                  "Of a new file. megatron: config, flags, model-args or bridge. easydel: arguments or job")
      ->type_name("NAME")
      ->excludes(into);
  command.add_option("--model", arguments.model, "The model that a new easydel job loads (default: the one measured)")
      ->type_name("MODEL");
  command.add_flag("--skip-unsupported", arguments.skipUnsupported,
                   "Go on without the settings that cannot take effect");
  addWriteOptions(command, arguments);
}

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
  command.add_option("--candidate", arguments.candidate, "Of a study (default: its baseline)")
      ->type_name("NAME")
      ->excludes(settings);
  command.add_option("--mesh", arguments.mesh, "Sizes such as fsdp=-1,tp=8 or 1,-1,1,8,1; or best")->type_name("SIZES");
  addCount("--devices", arguments.devices, "Over all hosts", sharding::kMostDevices)->required();
  addCount("--hosts", arguments.hosts, "Default: one for every 8 devices", sharding::kMostDevices);
  command.add_option("--gpu", arguments.gpu, "Whose memory to fit (default: this machine's, else H100)")
      ->type_name("NAME");
  command.add_option("--memory", arguments.memory, "Of each device, in place of the GPU's: 40GiB")->type_name("SIZE");
  command.add_option("--task", arguments.task, "Default: a study's, else training")
      ->transform(CLI::IsMember({"training", "inference"}, CLI::ignore_case));
  addCount("--batch-size", arguments.batchSize, "Over all devices (default: a study's, else one for each)", kMost);
  addCount("--sequence-length", arguments.sequenceLength, "Default: a study's, else up to 2,048", kMost);
  addCount("--micro-batches", arguments.microBatches, "The parts in which a step takes its batch", kMost);
  command.add_option("--dtype", arguments.dtype, "Of the weights (default: precision.weights, else as loaded)")
      ->type_name("NAME");
  command.add_option("--optimizer", arguments.optimizer, "Whose state to count (default: adamw)")
      ->transform(CLI::IsMember(sharding::optimizerNames(), CLI::ignore_case));
  command.add_flag("--checkpointing", arguments.checkpointing, "Recompute each layer in the backward pass");
  addCount("--top", arguments.top, "The meshes to list (default: 10)", sharding::kMostMeshes);
  command.add_flag("--strict", arguments.strict, "Fail on warnings too, such as a mesh that does not fit");
  CLI::Option* target = command.add_option("--export", arguments.target, "Write the plan for a framework")
                            ->transform(CLI::IsMember(planTargets(), CLI::ignore_case));
  command.add_option("-o,--output", arguments.output, "A file for that (default: standard output)")
      ->type_name("FILE")
      ->needs(target);
  command.add_option("--model", arguments.model, "The model that an export loads (default: the one planned)")
      ->type_name("MODEL")
      ->needs(target);
  command.add_flag("-y,--yes", arguments.yes, "Replace that file if it exists");
  command.add_flag("--trust-remote-code", arguments.trustRemoteCode,
                   "Let a Hugging Face model run its own code and pickles");
}

}  // namespace

void addConfigCommands(CommandLine& line) {
  addValidate(line);
  addImport(line);
  addExport(line);
  addShard(line);
  line.add(line.root(), "settings", "Describe every setting", settings);
  line.add(line.root(), "schema", "Print the JSON Schema of settings and studies, for editors", schema);
}

}  // namespace tb::cli
