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
  line.add(line.root(), "doctor", "Say what works on this machine, and the remedy for what does not", doctor);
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
  for (const auto add : {addDoctor, addInspect, addRun}) add(line);
}

}  // namespace tb::cli
