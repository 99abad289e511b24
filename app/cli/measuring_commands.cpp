#include "app/cli/measuring_commands.h"

#include <CLI/CLI.hpp>

#include "app/cli/command_line.h"
#include "app/cli/placement_options.h"

namespace tb::cli {
namespace {

void addTrustOption(CLI::App& command, ModelArguments& arguments) {
  command.add_flag("--trust-remote-code", arguments.trustRemoteCode,
                   "Let a Hugging Face model run its own code and pickles");
}

void addMachineOptions(CLI::App& command, ModelArguments& arguments) {
  addPlacementOptions(command, arguments);
  addSendOption(command, arguments);
}

CLI::Option* addDetachOption(CLI::App& command, ModelArguments& arguments) {
  return command.add_flag("--detach", arguments.detach, "Leave the job to go on, and pick it up with `resume`")
      ->group(command.get_option("--slurm")->get_group());
}

void addModelOptions(CLI::App& command, ModelArguments& arguments, const char* name, const char* description) {
  command.add_option(name, arguments.input, description)->required();
  command.add_option("--task", arguments.task, "inference or training");
  command.add_option("--batch-size", arguments.batchSize, "Default: the model's own");
  command.add_option("--sequence-length", arguments.sequenceLength, "Default: the model's own");
  auto& loading = arguments.loading;
  command.add_option("--model-task", loading["model_task"], "Such as causal_lm (default: by the architecture)");
  command.add_option("--weights", loading["weights"], "Safetensors or a state dict to load")->type_name("PATH");
  command.add_flag_callback("--random-weights", [&loading] { loading["random_weights"] = "true"; }, "Download none");
  command.add_option("--layers", loading["layers"], "Keep only this many")->type_name("INT");
  command.add_option("--inputs", loading["inputs"], "Such as '[{name: x, shape: [8, 128]}]'")->type_name("YAML");
  command.add_option("--inputs-file", loading["inputs_file"], "A .safetensors, .npz or .pt")->type_name("FILE");
  command.add_option("--loss", loading["loss"], "Your training loss")->type_name("FILE.py[:FUNCTION]");
  addTrustOption(command, arguments);
  addMachineOptions(command, arguments);
}

void addDoctor(CommandLine& line) {
  const auto [command, arguments] =
      line.add(line.root(), "doctor", "Say what works on this machine, and the remedy for what does not", doctor);
  auto* selfTest =
      command.add_flag("--self-test", arguments.selfTest, "Run known work through both runners and the collector");
  command
      .add_option("--out", arguments.output, "Where the self-test keeps its traces (default: in ./tunebench-results)")
      ->type_name("DIR")
      ->needs(selfTest);
  addPlacementOptions(command, arguments);
}

void addSetup(CommandLine& line) {
  const auto [command, arguments] =
      line.add(line.root(), "setup", "Install PyTorch into an environment of tunebench's own", setUp);
  command.add_flag("-y,--yes", arguments.yes, "Do not ask first");
  command.add_option("PIP_ARGUMENTS", arguments.forPip, "After --, further packages, versions or options");
  command.get_option("--python")->description("The interpreter to make it from (default: python3)");
}

void addBuildNative(CommandLine& line) {
  const auto [command, arguments] = line.add(
      line.root(), "build-native", "Build the libtorch runner and the collector for the torch in use", buildNative);
  addPlacementOptions(command, arguments);
}

void addRecord(CommandLine& line) {
  const auto [command, arguments] = line.add(line.root(), "record", "Trace any program and its children", record);
  // Written so that NaN fails too.
  const CLI::Validator seconds(
      [](const std::string& text) {
        const double value = std::strtod(text.c_str(), nullptr);
        return value >= 0 && value <= 1e8 ? "" : "must be from 0 to 100,000,000 seconds";
      },
      "");
  command.add_option("-o,--output", arguments.output, "The gzipped Chrome trace to write")
      ->type_name("TRACE")
      ->required();
  command.add_flag("-y,--yes", arguments.yes, "Replace that file, whatever it holds");
  command.add_option("--delay", arguments.delay, "Begin to record this long after the start")
      ->type_name("SECONDS")
      ->check(seconds);
  command.add_option("--duration", arguments.duration, "Record for this long; the command runs on")
      ->type_name("SECONDS")
      ->check(seconds);
  command.add_option("--recover", arguments.recover, "Make the trace from what a killed `record` left")
      ->type_name("DIR");
  command.add_option("COMMAND", arguments.command, "After --");
}

void addInspect(CommandLine& line) {
  const auto [command, arguments] =
      line.add(line.root(), "inspect", "Show a model's modules, parameters and inputs", inspect);
  addModelOptions(command, arguments, "MODEL", "A model (see docs/models.md), safetensors, or a study");
  command.add_option("--depth", arguments.depth, "Levels of modules to show")
      ->capture_default_str()
      ->check(CLI::NonNegativeNumber);
}

void addRunOptions(CLI::App& command, ModelArguments& arguments) {
  command.add_option("--device", arguments.device, "auto, cpu, cuda or cuda:N");
  command.add_option("--threads", arguments.threads, "CPU threads");
  command.add_option("--out", arguments.output, "The result folder (default: in ./tunebench-results)")
      ->type_name("DIR");
  command.add_option("--objective", arguments.objective, "What the winner is best at (default: latency)")
      ->check(CLI::IsMember({"latency", "throughput", "memory", "total-time"}));
  command.add_option("--steps", arguments.steps, "Of your job: minimises its total time, compiling included")
      ->check(CLI::PositiveNumber);
  command.add_option("--max-latency", arguments.mostLatency, "A winner's longest step, such as 20ms")
      ->type_name("TIME");
  command.add_option("--max-memory", arguments.mostMemory, "A winner's largest peak, such as 24GiB")->type_name("SIZE");
  addDetachOption(command, arguments)->needs("--slurm");
}

void addRun(CommandLine& line) {
  const auto [command, arguments] = line.add(line.root(), "run", "Measure and compare the candidates", run);
  addModelOptions(command, arguments, "STUDY|MODEL", "A study, or a model to try the default candidates on");
  addRunOptions(command, arguments);
}

void addTune(CommandLine& line) {
  const auto [command, arguments] =
      line.add(line.root(), "tune", "Search for the best settings; run it again to resume", tune);
  addModelOptions(command, arguments, "STUDY|MODEL", "A model, or a study whose candidates are tried first");
  command.add_option("--budget", arguments.budget, "About how long to search (default: 10m)")->type_name("TIME");
  command.add_flag("--exhaustive", arguments.exhaustive, "Try every combination that the budget allows");
  addRunOptions(command, arguments);
}

void addCheck(CommandLine& line) {
  const auto [command, arguments] =
      line.add(line.root(), "check", "Measure a result's choice again, and fail unless it stands", check);
  command.add_option("RESULT", arguments.input, "A result folder, or its result.json")->required();
  command.add_option("--candidate", arguments.candidate, "Default: the winner")->type_name("NAME");
  command.add_option("--out", arguments.output, "The new result's folder (default: in ./tunebench-results)")
      ->type_name("DIR");
  addTrustOption(command, arguments);
  addMachineOptions(command, arguments);
}

void addResume(CommandLine& line) {
  const auto [command, arguments] =
      line.add(line.root(), "resume", "Pick up a submitted run, or finish one that was stopped", resume);
  command.add_option("RESULT", arguments.input, "A result folder")->required();
  command.add_option("--budget", arguments.budget, "About how much longer a stopped search may take")
      ->type_name("TIME");
  addTrustOption(command, arguments);
  addMachineOptions(command, arguments);
  addDetachOption(command, arguments);
}

void addJobs(CommandLine& line) {
  line.add(line.root(), "jobs", "List the submitted runs that have not been picked up", jobs);
  const auto [command, arguments] =
      line.add(line.root(), "cancel", "Cancel a submitted run, and fetch what it had finished", cancel);
  command.add_option("RESULT", arguments.input, "Its result folder")->required();
  command.add_flag("--forget", arguments.forget, "Only drop it from the list, for a cluster that is out of reach");

  const auto [inside, own] = line.add(line.root(), "slurm-job", "What a submitted job runs", slurmJob);
  inside.group("")->add_option("FOLDER", own.input)->required();
}

void addRuns(CommandLine& line) {
  const auto [command, arguments] =
      line.add(line.root(), "runs", "List a model's past runs, and say which are stale", runs);
  command.add_option("STUDY|MODEL", arguments.input)->required();
}

void addReport(CommandLine& line) {
  const auto [command, arguments] =
      line.add(line.root(), "report", "Write a result as one HTML page, or as Markdown", report);
  command.add_option("RESULT", arguments.input, "A result folder, or its result.json")->required();
  command.add_option("-o,--output", arguments.output, "Default: standard output")->type_name("FILE");
  command.add_flag("-y,--yes", arguments.yes, "Replace that file, whatever it holds");
  command.add_option("--format", arguments.format, "Default: by the file's name, or else html")
      ->check(CLI::IsMember({"html", "markdown", "md"}));
}

}  // namespace

void addMeasuringCommands(CommandLine& line) {
  for (const auto add : {addDoctor, addSetup, addInspect, addRun, addTune, addCheck, addResume, addJobs, addRuns,
                         addReport, addRecord, addBuildNative})
    add(line);
}

}  // namespace tb::cli
