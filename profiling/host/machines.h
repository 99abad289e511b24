#pragma once

#include "core/machines/placement.h"
#include "profiling/host/local/server_machine.h"
#include "profiling/host/process/process.h"

namespace tb {

/// Makes the local, ssh or Slurm machine, without connecting. `terminal` says whether ssh may prompt. Throws Error.
std::unique_ptr<ServerMachine> makeMachine(Placement placement, ChildProcess::Terminal terminal);

}  // namespace tb
