#include "app/cli/measuring_commands.h"

#include <CLI/CLI.hpp>

#include "app/cli/command_line.h"

namespace tb::cli {
namespace {

void addModelOptions(CLI::App& command, ModelArguments& arguments, const char* name, const char* description) {
  command.add_option(name, arguments.input, description)->required();
  command.add_option("--task", arguments.task, "inference or training");
  command.add_option("--batch-size", arguments.batchSize, "Default: the model's own");
  command.add_option("--sequence-length", arguments.sequenceLength, "Default: the model's own");
  command.add_flag("--trust-remote-code", arguments.trustRemoteCode,
                   "Let a Hugging Face model run its own code and pickles");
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
}

void addBuildNative(CommandLine& line) {
  line.add(line.root(), "build-native", "Build the libtorch runner and the collector for the torch in use",
           buildNative);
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
  addModelOptions(command, arguments, "MODEL", "A Hugging Face id or folder, file.py[:function], or a study");
  command.add_option("--depth", arguments.depth, "Levels of modules to show")
      ->capture_default_str()
      ->check(CLI::NonNegativeNumber);
}

void addRun(CommandLine& line) {
  const auto [command, arguments] = line.add(line.root(), "run", "Measure and compare the candidates", run);
  addModelOptions(command, arguments, "STUDY|MODEL", "A study, or a model to try the default candidates on");
  command.add_option("--device", arguments.device, "auto, cpu, cuda or cuda:N");
  command.add_option("--threads", arguments.threads, "CPU threads");
  command.add_option("--out", arguments.output, "The result folder (default: a new one in ./tunebench-results)")
      ->type_name("DIR");
}

}  // namespace

void addMeasuringCommands(CommandLine& line) {
  for (const auto add : {addDoctor, addInspect, addRun, addRecord, addBuildNative}) add(line);
}

}  // namespace tb::cli
