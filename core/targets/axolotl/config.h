#pragma once

#include "core/targets/transformers/trainer.h"

namespace tb::axolotl {

inline constexpr int kRegionalRecompileLimit = 64;

/// The deprecated switches for attention, with the attn_implementation that each stands for.
inline constexpr std::pair<const char*, const char*> kOldAttention[] = {
    {"xformers_attention", "xformers"},       {"sage_attention", "sage"}, {"flex_attention", "flex_attention"},
    {"flash_attention", "flash_attention_2"}, {"sdp_attention", "sdpa"},  {"eager_attention", "eager"}};

/// What each key means that read() does not read.
const KeyRules& keyRules();
JobReading read(const JobView& job);

}  // namespace tb::axolotl
