#include "profiling/host/machines.h"

#include "profiling/host/local/local_machine.h"
#include "profiling/host/slurm/slurm_machine.h"

namespace tb {

std::unique_ptr<ServerMachine> makeMachine(Placement placement, ChildProcess::Terminal terminal) {
  placement.check();
  if (placement.isLocal()) return std::make_unique<LocalMachine>(placement.python);
  if (!placement.slurm) return std::make_unique<RemoteMachine>(std::move(placement), terminal);
  if (placement.host.empty()) placement.python = LocalMachine(placement.python).python();
  return std::make_unique<SlurmMachine>(std::move(placement), terminal);
}

}  // namespace tb
