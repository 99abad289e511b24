#pragma once

#include "core/tuning/placement.h"
#include "profiling/host/process.h"
#include "profiling/host/server_machine.h"

namespace tb {

/// `terminal` says whether ssh may ask its questions there. It reaches no machine yet. Throws Error.
std::unique_ptr<ServerMachine> makeMachine(Placement placement, ChildProcess::Terminal terminal);

}  // namespace tb
