#pragma once

#include "core/settings/study/study.h"

namespace tb::sharding {

/// A candidate's settings with its mesh as written, -1 included: reading a study fills that in for the study's ranks,
/// but a plan may be for another number of devices.
Settings settingsToPlan(const Study& study, const Candidate& candidate);

}  // namespace tb::sharding
