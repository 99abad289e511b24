#pragma once

#include <optional>
#include <string>

#include "core/document/value.h"
#include "core/machines/placement.h"

namespace tb {

/// The last probe of this interpreter on this host with these GPUs visible, unless its packages have changed since.
std::optional<Value> loadProbe(const std::string& python);
/// Caches a probe. A failure to write is ignored, since probing again only takes time.
void storeProbe(const std::string& python, const Value& probe);

/// The cached probe of a remote machine, whose packages may have changed since. For Slurm, that of a compute node.
std::optional<Value> loadProbe(const Placement& placement);
void storeProbe(const Placement& placement, const Value& probe);

}  // namespace tb
