#include "app/cli/commands/shared_options.h"

#include "core/base/text.h"
#include "core/targets/target.h"

namespace tb::cli {
namespace {

void addAccelerateOption(CLI::App& command, std::string& file) {
  command.add_option("--accelerate", file, "The Accelerate file that the job is launched with")->type_name("FILE");
}

void addFineTuningOptions(CLI::App& command, std::map<std::string, std::string>& typed) {
  const auto add = [&](const std::string& key, const char* type, const char* help) {
    command.add_option("--" + replaced(key, '_', '-'), typed[key], help)->type_name(type)->group("Fine-tuning");
  };
  add("adapter", "YAML", "LoRA, such as '{rank: 16, targets: all-linear}', or '{}'");
  add("frozen", "PATTERNS", "What is not trained, such as 'embed_tokens,layers.[0-3]'");
  add("frozen_parts", "PARTS", "Of embeddings, vision, audio, projector and language");
  add("accumulation", "INT", "Batches in a step (default: 1)");
  add("optimizer", "NAME", "Such as adafactor or adamw_8bit (default: adamw)");
  add("max_grad_norm", "FLOAT", "Clip the gradients to this norm");
  add("padding", "HOW", "Rows of varying length, padded to the longest or to max_length");
  add("min_sequence_length", "INT", "The shortest row (default: an eighth of the longest)");
  add("pad_to_multiple_of", "INT", "Round each batch's length up");
  command
      .add_flag_callback(
          "--chunked-loss", [&typed] { typed["chunked_loss"] = "true"; }, "The head and loss as in TRL")
      ->group("Fine-tuning");
}

}  // namespace

void addTrustOption(CLI::App& command, ModelArguments& arguments) {
  command.add_flag("--trust-remote-code", arguments.trustRemoteCode,
                   "Run code and pickles that come with a model or a result");
  command.add_flag("--allow-writes", arguments.allowWrites, "Run a command even where its writes cannot be held back");
}

void addMachineOptions(CLI::App& command, ModelArguments& arguments) {
  addPlacementOptions(command, arguments);
  addSendOption(command, arguments);
}

CLI::Option* addDetachOption(CLI::App& command, ModelArguments& arguments) {
  return command.add_flag("--detach", arguments.detach, "Leave the job to go on, and pick it up with `resume`")
      ->group(command.get_option("--slurm")->get_group());
}

void addModelOptions(CommandLine& line, CLI::App& command, ModelArguments& arguments, const char* name,
                     const char* description) {
  command.add_option(name, arguments.input, description);
  line.takeCommand(command, arguments);
  command.add_option("--task", arguments.task, "inference, training or generation");
  command.add_option("--batch-size", arguments.batchSize, "Default: the model's own");
  command.add_option("--sequence-length", arguments.sequenceLength, "Default: the model's own");
  auto& loading = arguments.loading;
  command.add_option("--new-tokens", loading["new_tokens"], "Tokens to generate (default: 32)")->type_name("INT");
  command.add_option("--model-task", loading["model_task"], "Such as causal_lm (default: by the architecture)");
  command.add_option("--revision", loading["revision"], "A Hugging Face model's revision (default: main)");
  command.add_option("--weights", loading["weights"], "Safetensors or a state dict to load")->type_name("PATH");
  command.add_flag_callback("--random-weights", [&loading] { loading["random_weights"] = "true"; }, "Download none");
  command.add_option("--layers", loading["layers"], "Keep only this many layers")->type_name("INT");
  command.add_option("--inputs", loading["inputs"], "Such as '[{name: x, shape: [8, 128]}]'")->type_name("YAML");
  command.add_option("--inputs-file", loading["inputs_file"], "A .safetensors, .npz or .pt")->type_name("FILE");
  command.add_option("--loss", loading["loss"], "Your training loss")->type_name("FILE.py[:FUNCTION]");
  command.add_option("--step", loading["step"], "The optimizer or the model that marks a command's steps")
      ->type_name("NAME");
  addTrustOption(command, arguments);
  addFineTuningOptions(command, loading);
  addMachineOptions(command, arguments);
}

void addRunOptions(CLI::App& command, ModelArguments& arguments) {
  command.add_option("--device", arguments.device, "auto, cpu, cuda or cuda:N");
  command.add_option("--threads", arguments.threads, "CPU threads");
  command.add_option("--out", arguments.output, "The result folder (default: in ./tunebench-results)")
      ->type_name("DIR");
  command.add_option("--objective", arguments.objective, "What the winner is best at (default: latency)")
      ->check(CLI::IsMember({"latency", "throughput", "memory", "total-time", "first-token", "token"}));
  command.add_option("--steps", arguments.steps, "Steps in your job: minimises its total time, compiling included")
      ->check(CLI::PositiveNumber);
  command.add_option("--max-latency", arguments.mostLatency, "The limit on a winner's step time, such as 20ms")
      ->type_name("TIME");
  command.add_option("--max-first-token", arguments.mostFirstToken, "The limit on the time to the first token")
      ->type_name("TIME");
  command.add_option("--max-token", arguments.mostToken, "The limit on the time for each later token")
      ->type_name("TIME");
  command.add_option("--max-memory", arguments.mostMemory, "The limit on a winner's peak memory, such as 24GiB")
      ->type_name("SIZE");
  command.add_flag("--accept-unchecked", arguments.acceptUnchecked, "Let a candidate win that could not be checked");
  command.add_flag("--accept-stand-in", arguments.acceptStandIn, "Name a winner although the step is not the job's");
  addAccelerateOption(command, arguments.accelerateFile);
  addDetachOption(command, arguments)->needs("--slurm");
}

void addJobOptions(CLI::App& command, ConfigArguments& arguments, const char* targetDefault) {
  Words names;
  for (const Target& target : targets()) names.push_back(target.name);
  command.add_option("--target", arguments.target, listed(names, "or") + " (default: " + targetDefault + ")")
      ->type_name("NAME");
  command.add_option("--target-version", arguments.targetVersion, "The framework's release, where its rules differ")
      ->type_name("X.Y");
  addAccelerateOption(command, arguments.accelerateFile);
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

void addTraceOptions(CLI::App& command, TraceArguments& arguments, const std::vector<std::string>& tables) {
  CLI::Option* step =
      command.add_option("--step", arguments.step, "Only this step: its number, \"median\" or \"all\"")->type_name("N");
  command.add_option("--from", arguments.from, "Only from this time after the first event, such as 1.5ms")
      ->type_name("TIME")
      ->excludes(step);
  command.add_option("--to", arguments.to, "Only until this time")->type_name("TIME")->excludes(step);
  command.add_option("--range", arguments.range, "Only the ranges of this name, such as decode, each taken as a step")
      ->type_name("NAME")
      ->excludes("--step", "--from", "--to");
  command.add_option("--top", arguments.top, "Rows in each table (default: 15; 5 with --json; all with --table)")
      ->check(CLI::PositiveNumber);
  command.add_option("--table", arguments.table, "Only this table")->check(CLI::IsMember(tables));
  command.add_flag("--csv", arguments.csv, "Print one table as CSV (default: kernels, or operators without a GPU)")
      ->excludes("--json");
  command.add_option("-o,--output", arguments.output, "Write one table to a .csv or .json file")->type_name("FILE");
  command.add_flag("-y,--yes", arguments.yes, "Replace that file, whatever it holds");
}

}  // namespace tb::cli
