#pragma once

#include <string>

#include "core/sharding/plan.h"

namespace tb {

/// A Python module with a plan's mesh and rules, which no job file can hold, and the functions that shard and gather by
/// them. `model` may be empty.
std::string partitionScript(const sharding::Plan& plan, const Settings& settings, const std::string& model);

}  // namespace tb
