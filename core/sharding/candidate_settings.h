#pragma once

#include "core/settings/study.h"

namespace tb::sharding {

/// A candidate's settings with its mesh as it is written. A study fills in a -1 for its own ranks, and a plan may be
/// for other devices.
Settings settingsToPlan(const Study& study, const Candidate& candidate);

}  // namespace tb::sharding
