#pragma once

#include <string_view>

#include "core/targets/key_rules.h"

namespace tb::trainer {

// Reasons that several frameworks share.
inline constexpr const char* kOtherKernels = "The job replaces the model's layers with other kernels.";
inline constexpr const char* kOtherLoss = "The job trains with another loss than next-token prediction.";
inline constexpr const char* kOtherAdapter = "Only plain LoRA, DoRA and rsLoRA on a bitsandbytes base can be measured.";
inline constexpr const char* kOtherOptimizer = "The job updates its weights in a way that cannot be measured.";
inline constexpr const char* kSharded =
    "The job shards or splits each step over devices, and one plain rank is measured.";
inline constexpr const char* kOffloaded = "The job moves tensors to the CPU during a step.";
inline constexpr const char* kNoFp8 = "FP8 training cannot be measured.";
inline constexpr const char* kOtherModel = "The job changes the model after it is loaded.";
inline constexpr const char* kNoLoader = "Batches are ready in memory here, so loading them takes no time.";
inline constexpr const char* kPacked =
    "Packed rows are measured as full ones, in which attention spans the row and so may cost more.";

/// Whether TrainingArguments has this field, in transformers 4 or 5.
bool isTrainingArgument(std::string_view key);

/// A framework's own rules, followed by those for every field of TrainingArguments and for launchers' flags.
KeyRules withTrainerRules(KeyRules own);

/// The rules for keys that training scripts commonly add, which go by their names alone.
const KeyRules& scriptRules();

}  // namespace tb::trainer
