#pragma once

#include <cstdint>
#include <string_view>

#include "core/settings/study/study.h"

namespace tb {

/// The code of the warning that a candidate cannot be measured on the study's ranks, though it may run in a real job.
inline constexpr std::string_view kMeshUnavailableCode = "mesh_unavailable";
inline constexpr std::int64_t kMaxRanks = 4096;

std::int64_t rankCount(const Conditions& conditions);

/// Checks each candidate against workload.ranks. With several ranks it also fills in each mesh's -1, so that a result
/// and its exports state the mesh that was measured.
void fitToRanks(Study& study);

/// The size of a named mesh axis; 1 if the mesh lacks it, or its size is still -1.
std::int64_t axisSize(const Settings& settings, std::string_view axis);

/// The mesh as "fsdp 4 × tp 2"; empty if no axis has more than one rank.
std::string meshText(const Settings& settings);

}  // namespace tb
