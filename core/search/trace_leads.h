#pragma once

#include "core/search/space.h"
#include "core/trace/analysis/findings/trace_findings.h"

namespace tb {

/// The axes, those first that answer the findings with the most to gain. The others keep their order.
std::vector<const Axis*> byPromise(const std::vector<Axis>& space, const std::vector<TraceFinding>& findings);

/// Returns `settings` with a finding's setting, such as "compile.mode: max-autotune", and what that needs.
Settings withFindingsSetting(Settings settings, std::string_view setting);

}  // namespace tb
