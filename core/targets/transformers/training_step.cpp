#include "core/targets/transformers/training_step.h"

#include <fmt/core.h>

#include "core/document/python_literal.h"
#include "core/document/scalar.h"

namespace tb::trainer {
namespace {

constexpr const char* kPlain = "adamw_torch";
constexpr const char* kFused = "adamw_torch_fused";  // the default

std::string optimOf(const Value& root) {
  return root["optim"].isNull() ? kFused : spelling(root["optim"]);
}

/// The AdamW variant that `optim: adamw_torch` gets. A job is assumed to use a GPU, unless this machine has none.
std::string plainKind(const JobContext& context) {
  return context.capabilities.probed && context.capabilities.gpus.empty() && !context.assumptions.gpu ? "for_loop"
                                                                                                      : "foreach";
}

/// The file's key for checkpointing. Newer releases prefer activation_checkpointing; all accept gradient_checkpointing.
const char* checkpointingKey(const Value& root) {
  return root["activation_checkpointing"].isNull() ? "gradient_checkpointing" : "activation_checkpointing";
}

void planOptimizer(ExportPlan& plan) {
  const auto key = keys::training::optimizer;
  const std::string& wanted = plan.settings.valueAt(key).text();
  const std::string optim = optimOf(plan.job.root);
  if (optim != kPlain && optim != kFused) {
    plan.unsupported(key, fmt::format("The job trains with {}, and only AdamW was measured.", elided(optim, 60)));
  } else if (wanted == "compiled" || (wanted == "for_loop" && wanted != plainKind(plan.job.context))) {
    plan.unsupported(key,
                     "The Trainer's AdamW is fused or torch's default. Pass it one from tunebench.make_optimizer.");
  } else if (plan.states(key)) {
    put(plan, "optim", wanted == "fused" ? kFused : kPlain, plan.isNew() ? Value() : Value(kFused));
    if (wanted != "fused")
      plan.translated(key, fmt::format("As optim: {}, which is foreach on a GPU and for_loop on a CPU.", kPlain));
    plan.written(key, "optim");
  }
}

}  // namespace

Value switchOf(const JobView& job, const char* field) {
  const Value& value = job.root[field];
  if (!isCommandLine(job.dialect) || !value.isText()) return value;
  const std::string word = lowered(value.text());
  if (contains(Words{"yes", "true", "t", "y", "1"}, word)) return true;
  return contains(Words{"no", "false", "f", "n", "0"}, word) ? Value(false) : value;
}

void put(ExportPlan& plan, const char* field, const Value& value, const Value& assumed) {
  if (plan.job.root.find(field) != nullptr ? switchOf(plan.job, field) == value : value == assumed) return;
  if (!isCommandLine(plan.job.dialect)) return plan.set({field}, value);
  value.isNull() ? plan.remove({field}) : plan.set({field}, spelling(value));
}

void readTrainingStep(const JobView& job, JobReading& reading) {
  if (optimOf(job.root) == kFused) reading.adopt(keys::training::optimizer, "fused");
  if (optimOf(job.root) == kPlain) reading.adopt(keys::training::optimizer, plainKind(job.context), {"optim"});
  const char* field = checkpointingKey(job.root);
  if (!isCommandLine(job.dialect)) warnAboutTruth(reading, job.root[field], {field});
  if (isTruthy(switchOf(job, field))) reading.adopt(keys::training::activation_checkpointing, true, {field});
}

void planTrainingStep(ExportPlan& plan) {
  planOptimizer(plan);
  const auto key = keys::training::activation_checkpointing;
  if (!plan.states(key)) return;
  put(plan, checkpointingKey(plan.job.root), plan.settings.valueAt(key), false);
  plan.written(key, checkpointingKey(plan.job.root));
}

}  // namespace tb::trainer
