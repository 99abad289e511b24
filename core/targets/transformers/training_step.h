#pragma once

#include "core/targets/plan.h"

namespace tb::trainer {

/// A file's values reach the dataclass as they are; a command line's switches are parsed.
Value switchOf(const JobView& job, const char* field);
/// Writes a field, unless it is absent and `assumed`. Null takes the key away, since a command line cannot say it.
void put(Plan& plan, const char* field, const Value& value, const Value& assumed);

/// The optimizer, and activation checkpointing.
void readTrainingStep(const JobView& job, Reading& reading);
void planTrainingStep(Plan& plan);

}  // namespace tb::trainer
