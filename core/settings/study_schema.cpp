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
      {.key = "workload.model_task",
       .label = "Model task",
       .type = Choice,
       .help = "The head and inputs of a transformers model. Left alone, its architectures decide.",
       .choices = {"causal_lm", "masked_lm", "seq2seq_lm", "sequence_classification", "token_classification",
                   "question_answering", "image_classification", "image_text_to_text", "speech_seq2seq", "speech_ctc",
                   "audio_classification", "feature_extraction"},
       .unsetLabel = "Auto"},
      {.key = "workload.weights",
       .label = "Weights",
       .help = "The path of safetensors or a state dict, to load in place of the model's own weights.",
       .unsetLabel = "The model's own"},
      {.key = "workload.random_weights",
       .label = "Random weights",
       .type = Flag,
       .fallback = false,
       .help = "Builds a named model from its config, and downloads no weights. Results say so."},
      {.key = "workload.layers",
       .label = "Layers",
       .type = Count,
       .help = "Keeps only this many of a transformers model's layers. Results say so.",
       .unsetLabel = "All"},
      {.key = "workload.inputs",
       .label = "Inputs",
       .help = "Shapes, dtypes and ranges, such as [{name: input_ids, shape: [8, 128], dtype: int64, high: 1000}], or "
               "a list of such lists for several samples.",
       .inForm = false},
      {.key = "workload.inputs_file",
       .label = "Inputs file",
       .help = "The path of a .safetensors, .npz or .pt file that holds the inputs.",
       .unsetLabel = "None"},
      {.key = "workload.loss",
       .label = "Loss",
       .help = "file.py[:function], which gives the training loss from the outputs and the inputs that it names.",
       .unsetLabel = "The model's own"},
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
       .help = "Processes for each candidate, under torchrun: one for each GPU. They share the batch."},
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
