#pragma once

#include "core/model/model_info.h"
#include "core/results/result.h"

namespace tb {

/// Notes on how the loaded model differs from the one that was named.
Findings noteLoading(const ModelInfo& model, const Conditions& conditions);

}  // namespace tb
