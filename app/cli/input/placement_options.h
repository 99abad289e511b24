#pragma once

#include <memory>

#include "app/cli/input/arguments.h"
#include "profiling/host/local/server_machine.h"
#include "profiling/host/process/process.h"

namespace CLI {
class App;
}

namespace tb::cli {

/// Adds --host, --slurm and the Slurm options.
void addPlacementOptions(CLI::App& command, Arguments& arguments);
/// Adds --send, for commands that run a model.
void addSendOption(CLI::App& command, Arguments& arguments);

ChildProcess::Terminal terminalForSsh();
Placement placementOf(const Arguments& arguments);
/// The machine that the options select. Throws Error.
std::unique_ptr<ServerMachine> machineFor(const Arguments& arguments);

}  // namespace tb::cli
