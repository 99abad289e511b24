#pragma once

// What the targets that are built on the transformers Trainer share.

#include "core/targets/accelerate/launch.h"
#include "core/targets/transformers/arguments.h"

namespace tb::trainer {

inline constexpr const char* kPlainAdamW = "adamw_torch";
inline constexpr const char* kFusedAdamW = "adamw_torch_fused";

// Readers, in trainer_reading.cpp.

/// What the Trainer's Accelerator gets from the Accelerate file and from the script's variables, before the arguments.
/// `passesKeysOn` is whether the job's command hands the keys that it does not know to Accelerate's launcher.
accelerate::Launch launchOf(const Arguments& arguments, JobReading& reading, bool passesKeysOn = false);
/// Reads torch_compile, its backend and its mode, over what the launch gives.
void readCompile(const Arguments& arguments, accelerate::Launch launch, JobReading& reading);
/// Reads bf16, fp16 and tf32.
void readPrecision(const Arguments& arguments, const accelerate::Launch& launch, bool bf16ByDefault,
                   JobReading& reading);
void readTf32(const Arguments& arguments, JobReading& reading);
/// Reads the optimizer that `key` names, and the clipping of gradients.
void readOptimizer(const Arguments& arguments, const char* key, const char* byDefault, JobReading& reading);
/// Reads the task, the device, the batch size and accumulation.
void readBatches(const Arguments& arguments, const char* sizeKey, int sizeByDefault, JobReading& reading);
/// Reads the length that `key` gives or defaults to. With `pads`, rows vary in length below it.
void readLength(const Arguments& arguments, const char* key, std::optional<int> byDefault, bool pads,
                JobReading& reading);
/// Gives the workload rows of varying length, and lists their lengths as assumed.
void adoptPadding(JobReading& reading);
/// Reads the model's name and revision.
void readModel(const Arguments& arguments, const char* nameKey, const char* revisionKey, JobReading& reading);
/// Reads an attention implementation by its name in transformers.
void readAttention(const Value& name, const Path& place, JobReading& reading);
/// Reports a name of attention that is neither one of `known` nor a kernel on the Hub.
void checkAttention(const Value& name, const Path& place, const Words& known, JobReading& reading);
/// The argument for checkpointing. Newer releases prefer activation_checkpointing; all accept gradient_checkpointing.
const char* checkpointingKey(const Arguments& arguments);
void readCheckpointing(const Arguments& arguments, bool byDefault, JobReading& reading);
/// Lists the options that checkpoint only some layers, or that offload.
void listCheckpointingOptions(const Arguments& arguments, JobReading& reading);
/// Lists do_train where it keeps the job from training.
void listIfNotTraining(const Arguments& arguments, bool trainsByDefault, JobReading& reading);
/// Reports values that the parser would take for something else than was meant. `switches` are the boolean keys.
void checkSpellings(const Arguments& arguments, const Words& switches, bool readByPyYaml, JobReading& reading);
/// Suggests compiling, fused AdamW and no checkpointing. `bf16` are the changes that turn bfloat16 on.
void suggestAlternatives(const Value::Map& bf16, JobReading& reading);

/// The implementation that `adamw_torch` gets: foreach on a GPU, and for_loop on a CPU.
const char* plainImplementation(const JobContext& context);

/// A LoRA adapter as workload.adapter has it.
struct Lora {
  std::int64_t rank = 8;
  double alpha = 8;
  double dropout = 0;
  Value targets = {};  // null for peft's default
  Words modulesToSave = {};
  bool dora = false;
  bool rslora = false;
  std::string quantization = {};
  bool doubleQuantization = false;

  void adoptInto(JobReading& reading) const;
};

/// Target modules as peft takes them: a list of names, or one text that is "all-linear" or a regular expression.
Value targetsOf(const Value& given);

// Planners, in trainer_edits.cpp.

void planCompile(const Arguments& arguments, ExportPlan& plan);
/// Marks fullgraph and dynamic as needing Accelerate's variables.
void refuseDynamoVariables(ExportPlan& plan);
void planAutocast(const Arguments& arguments, bool bf16ByDefault, ExportPlan& plan);
void planTf32(const Arguments& arguments, ExportPlan& plan);
void planOptimizer(const Arguments& arguments, const char* key, const char* byDefault, ExportPlan& plan);
void planCheckpointing(const Arguments& arguments, const char* key, bool byDefault, ExportPlan& plan);

}  // namespace tb::trainer
