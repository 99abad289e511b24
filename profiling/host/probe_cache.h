#pragma once

#include <optional>
#include <string>

#include "core/document/value.h"
#include "core/tuning/placement.h"

namespace tb {

/// The last probe of this interpreter on this host with these GPUs visible, unless its packages have changed since.
std::optional<Value> loadProbe(const std::string& python);
/// Failing to is no error: probing again only takes time.
void storeProbe(const std::string& python, const Value& probe);

/// The same for another machine, of whose packages nothing is known. For Slurm, it is the probe of a compute node.
std::optional<Value> loadProbe(const Placement& placement);
void storeProbe(const Placement& placement, const Value& probe);

}  // namespace tb
