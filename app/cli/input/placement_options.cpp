#include "app/cli/input/placement_options.h"

#include <CLI/CLI.hpp>

#include "app/cli/output/terminal.h"
#include "profiling/host/machines.h"

namespace tb::cli {
namespace {

constexpr const char* kGroup = "Another machine";

SlurmOptions& slurmOf(Arguments& arguments) {
  return arguments.placement.slurm ? *arguments.placement.slurm : arguments.placement.slurm.emplace();
}

}  // namespace

void addPlacementOptions(CLI::App& command, Arguments& arguments) {
  const CLI::Validator named([](const std::string& text) { return text.empty() ? "must not be empty" : ""; }, "");
  command.add_option("--host", arguments.placement.host, "Run on this host over ssh; --python is then a path there")
      ->type_name("NAME")
      ->check(named)
      ->group(kGroup);
  CLI::Option* slurm =
      command.add_flag_callback(
                 "--slurm", [&] { slurmOf(arguments); }, "Run as a Slurm job, from here or from --host")
          ->group(kGroup);
  const auto add = [&]<typename Field>(const char* name, Field SlurmOptions::* field, const char* type,
                                       const char* description) {
    const auto set = [&arguments, field](const Field& value) { slurmOf(arguments).*field = value; };
    return command.add_option_function<Field>(name, set, description)->type_name(type)->needs(slurm)->group(kGroup);
  };
  add("--partition", &SlurmOptions::partition, "NAME", "Default: the cluster's");
  add("--account", &SlurmOptions::account, "NAME", "Default: your own");
  add("--gpus", &SlurmOptions::gpus, "[TYPE:]N", "GPUs per node (default: one for each rank, or none on the CPU)");
  add("--nodes", &SlurmOptions::nodes, "N", "For a study with several ranks (default: 1)");
  add("--time", &SlurmOptions::time, "TIME", "Time limit per allocation, such as 2h; a longer run takes several");
  add("--slurm-arg", &SlurmOptions::extra, "OPTION", "For sbatch, as in --slurm-arg=--mem=64G; may be repeated")
      ->allow_extra_args(false);
}

void addSendOption(CLI::App& command, Arguments& arguments) {
  command.add_option("--send", arguments.placement.alsoSend, "A file or folder that the model reads; may be repeated")
      ->type_name("PATH")
      ->allow_extra_args(false)
      ->group(kGroup);
}

ChildProcess::Terminal terminalForSsh() {
  return isTerminal(stdin) && isTerminal(stderr) ? ChildProcess::Terminal::Shared : ChildProcess::Terminal::None;
}

Placement placementOf(const Arguments& arguments) {
  Placement placement = arguments.placement;
  placement.python = arguments.python;
  for (std::string& path : placement.alsoSend) path = absolutePath(path, fs::current_path()).string();
  return placement;
}

std::unique_ptr<ServerMachine> machineFor(const Arguments& arguments) {
  return makeMachine(placementOf(arguments), terminalForSsh());
}

}  // namespace tb::cli
