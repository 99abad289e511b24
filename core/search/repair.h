#pragma once

#include <functional>
#include <optional>

#include "core/measure/findings/leaving_out.h"

namespace tb {

/// Finds a small set of modules to leave out of a failed candidate's settings, such that `passes` holds. It starts from
/// the modules that the check suspected, or else from the outermost, and narrows them down level by level. Repeated
/// layers count as one. Empty if leaving everything out does not help.
std::optional<Settings> findRepair(const CandidateResult& failed, const Settings& baseline, const ModuleTree& modules,
                                   const std::function<bool(const Settings&)>& passes);

}  // namespace tb
