#include "core/settings/schema.h"

namespace tb {
namespace {

using enum FieldType;

Fields makeStudyFields() {
  return {
      {.key = "workload.task",
       .label = "Task",
       .type = Choice,
       .fallback = "inference",
       .help = "A step is a forward pass without gradients, or forward, backward and an AdamW update.",
       .choices = {"inference", "training"}},
      {.key = "workload.batch_size",
       .label = "Batch size",
       .type = Count,
       .help = "Left alone, 4 for a transformers model. A model file gets it as an argument of build().",
       .unsetLabel = "Auto"},
      {.key = "workload.sequence_length",
       .label = "Sequence length",
       .type = Count,
       .help = "Left alone, 128 for a transformers model. A model file gets it as an argument of build().",
       .unsetLabel = "Auto"},
      {.key = "workload.inputs",
       .label = "Inputs",
       .help = "The inputs of a .pt or .pt2 model, such as [{shape: [8, 128], dtype: int64, high: 1000}].",
       .inForm = false},
      {.key = "workload.device",
       .label = "Device",
       .type = Device,
       .fallback = "auto",
       .help = "auto takes the first GPU if there is one. cuda:N names another.",
       .choices = {"auto", "cpu", "cuda"}},
      {.key = "workload.ranks",
       .label = "Ranks",
       .type = Count,
       .fallback = 1,
       .help = "Processes for each candidate.",
       .inForm = false,
       .supported = false},
      {.key = "workload.threads",
       .label = "CPU threads",
       .type = Count,
       .help = "Threads within an operator. Left alone, torch chooses.",
       .unsetLabel = "Auto"},
      {.key = "measure.timeout_s",
       .label = "Timeout, s",
       .type = Number,
       .fallback = 900,
       .help = "How long one phase of one candidate may take, in seconds."},
      {.key = "measure.budget_s",
       .label = "Timing budget, s",
       .type = Number,
       .fallback = 60,
       .help = "Seconds after which no further round of timing starts. Ten rounds are always taken."},
      {.key = "measure.tolerance",
       .label = "Output tolerance",
       .type = Number,
       .help = "The largest relative L2 error of an output against the baseline's. Left alone, it follows the "
               "lowest precision in use.",
       .unsetLabel = "Auto"},
      {.key = "measure.gradient_tolerance",
       .label = "Gradient tolerance",
       .type = Number,
       .help = "The largest relative L2 error of a parameter's gradient. Left alone, it follows the output tolerance.",
       .unsetLabel = "Auto"},
      {.key = "measure.target",
       .label = "Framework",
       .type = Choice,
       .help = "Measures under this framework's defaults, so that the figures hold for its jobs. automodel, aitune and "
               "transformers have defaults of their own.",
       .choices = {"automodel", "megatron", "aitune", "transformers", "torch", "python", "tunebench"},
       .unsetLabel = "None"},
  };
}

}  // namespace

const Fields& studyFields() {
  static const Fields kFields = makeStudyFields();
  return kFields;
}

}  // namespace tb
