#include "core/trace/analysis/module_shares.h"

#include <set>

#include "core/trace/analysis/totals.h"

namespace tb {

std::map<std::string, double> moduleShares(const Trace& trace) {
  const Scope scope = Scope::allSteps(trace);
  Nanoseconds onGpu = 0;
  for (const Total& kernel : totalsByName(trace, SliceKind::Kernel, scope)) onGpu += kernel.total;
  // A folder has a process for each rank, whose steps run side by side.
  std::set<std::optional<std::int64_t>> ranks;
  for (const auto& process : trace.processes) ranks.insert(process.rank);
  const auto whole = static_cast<double>(onGpu > 0 ? onGpu : lengthOf(scope.host) * std::ssize(ranks));
  std::map<std::string, double> shares;
  for (const Total& module : totalsByName(trace, SliceKind::Module, scope)) {
    if (whole > 0)
      shares[module.name.substr(kModulePrefix.size())] =
          static_cast<double>(onGpu > 0 ? module.gpuTotal : module.total) / whole;
  }
  return shares;
}

}  // namespace tb
