#pragma once

#include "core/model/model_facts.h"
#include "core/targets/reading.h"

namespace tb {

/// Reports if EasyDeL will find no class for the model and task. A job infers an unknown task; from_pretrained derives
/// one from the architecture. The model is not checked if its config.json is unavailable.
void checkBinding(const ModelFacts& model, const Value& task, const Path& path, bool inJob, JobReading& reading);

}  // namespace tb
