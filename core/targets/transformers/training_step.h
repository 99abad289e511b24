#pragma once

#include "core/targets/export_plan.h"

namespace tb::trainer {

/// A boolean field as TrainingArguments receives it: unchanged from a file, parsed from text on a command line.
Value switchOf(const JobView& job, const char* field);
/// Writes a field, unless it is absent and equals `assumed`. On a command line, which has no null, null removes it.
void put(ExportPlan& plan, const char* field, const Value& value, const Value& assumed);

/// Reads the optimizer and activation checkpointing.
void readTrainingStep(const JobView& job, JobReading& reading);
void planTrainingStep(ExportPlan& plan);

}  // namespace tb::trainer
