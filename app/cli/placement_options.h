#pragma once

#include <memory>

#include "app/cli/arguments.h"
#include "profiling/host/process.h"
#include "profiling/host/server_machine.h"

namespace CLI {
class App;
}

namespace tb::cli {

/// --host, --slurm and what goes with them.
void addPlacementOptions(CLI::App& command, Arguments& arguments);
/// For commands that run a model.
void addSendOption(CLI::App& command, Arguments& arguments);

ChildProcess::Terminal terminalForSsh();
Placement placementOf(const Arguments& arguments);
/// The one that the options name. Throws Error.
std::unique_ptr<ServerMachine> machineFor(const Arguments& arguments);

}  // namespace tb::cli
