#pragma once

#include <cstdint>
#include <string_view>

#include "core/settings/study.h"

namespace tb {

/// The code of a warning that keeps a candidate from running on the study's ranks. It may well run in a job.
inline constexpr std::string_view kMeshUnavailableCode = "mesh_unavailable";
inline constexpr std::int64_t kMostRanks = 4096;

std::int64_t rankCount(const Conditions& conditions);

/// Checks each candidate against workload.ranks. With several ranks it also fills in each mesh's -1, so that a result
/// and its exports state the mesh that was measured.
void fitToRanks(Study& study);

/// 1 for an axis that the mesh lacks, or whose size is still -1.
std::int64_t axisSize(const Settings& settings, std::string_view axis);

/// "fsdp 4 × tp 2"; empty where no axis has more than one rank.
std::string meshText(const Settings& settings);

}  // namespace tb
