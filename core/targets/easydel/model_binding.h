#pragma once

#include "core/model/model_facts.h"
#include "core/targets/reading.h"

namespace tb {

/// Whether EasyDeL will find a class for the model under this task. A job infers a task that it does not know, where
/// from_pretrained binds one to the model's architecture. Silent on a model whose config.json is not at hand.
void checkBinding(const ModelFacts& model, const Value& task, const Path& path, bool inJob, Reading& reading);

}  // namespace tb
