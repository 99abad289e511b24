#pragma once

#include "core/targets/megatron/job.h"

namespace tb::megatron {

struct PlaceReading {
  Value fields;
  GraphCapture capture;  // in the spelling of 0.18 and later, as far as it could be read
  JobReading reading;
};

/// Runs every rule on one set of settings. The findings and their fixes are in the file's own terms.
PlaceReading readPlace(const Place& place, const JobView& job);

/// Megatron's names for the attention kernels that we know, as (ours, theirs).
inline constexpr std::pair<const char*, const char*> kKernels[] = {
    {"flash", "flash"}, {"cudnn", "fused"}, {"math", "unfused"}};

}  // namespace tb::megatron
