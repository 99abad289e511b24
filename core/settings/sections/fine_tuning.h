#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/document/diagnostic.h"
#include "core/settings/schema/field_values.h"

namespace tb {

/// The keys of workload.adapter, each as "adapter.KEY".
const Fields& adapterFields();
/// Reads workload.adapter as it was written. The diagnostics' paths start at the study's root.
FieldValues readAdapter(const Value& adapter, Diagnostics& diagnostics);

/// The names or patterns in a list, or in a text with commas between them. Empty if it is neither.
std::optional<Words> namesIn(const Value& written);
/// Whether adapter.targets is a regular expression, and not names or all-linear.
bool isTargetPattern(const Value& targets);

/// Gives workload.adapter and workload.frozen the one form that the runner reads. One with errors stays as it is.
void normalizeFineTuning(Conditions& conditions);

/// Whether an algorithm of workload.optimizer comes in this implementation of training.optimizer.
bool hasImplementation(std::string_view algorithm, std::string_view implementation);

/// "LoRA rank 16 on nf4", for workload.adapter or ModelInfo::adapter.
std::string adapterLabel(const Value& adapter);
/// "batch 4 × 128", or "batch 4 × up to 512" where the rows vary.
std::string batchLabel(std::int64_t size, std::optional<std::int64_t> length, const Conditions& conditions);
/// What else sets the step apart from a plain one: "8 batches a step", "adafactor".
Words stepLabels(const Conditions& conditions);

}  // namespace tb
