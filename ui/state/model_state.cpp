#include "ui/state/model_state.h"

#include "core/model/safetensors.h"
#include "core/settings/rules/model_rules.h"

namespace tb::ui {
namespace {

Value::List shapingWorkload(const Conditions& conditions) {
  Value::List values;
  for (const std::string key :
       {"task", "batch_size", "sequence_length", "model_task", "weights", "layers", "inputs", "inputs_file", "step",
        "revision", "adapter", "frozen", "frozen_parts", "padding", "min_sequence_length", "pad_to_multiple_of",
        "accumulation", "chunked_loss", "new_tokens"}) {
    values.push_back(conditions.valueAt("workload." + key));
  }
  // These two only take checks away.
  values.emplace_back(conditions.isChanged(keys::workload::random_weights));
  values.emplace_back(conditions.isChanged(keys::workload::loss));
  return values;
}

ModelInfo describe(const Machine& machine, const ModelSource& model, const Conditions& conditions, bool trusted,
                   const std::stop_token& stop) {
  if (model.kind == ModelSource::Kind::Weights) return describeWeights(model.location);
  for (const Diagnostic& found : checkModelWorkload(model, conditions)) {
    if (found.severity == Severity::Error)
      throw Error(Error::Kind::Invalid, found.code, found.message, "Change the workload.");
  }
  checkWeightFiles(model, conditions, false);
  return machine.inspect(model, conditions, trusted, stop);
}

}  // namespace

void ModelState::load(const Study& study) {
  if (!study.model) return;
  loaded_ = study.model;
  workload_ = shapingWorkload(study.conditions);
  error_.reset();
  job_.start(
      [this, model = *study.model, conditions = study.conditions, trusted = trusts(study.model)](
          const std::stop_token& stop, const BackgroundTask::Post& post) {
        post([this, info = describe(machine_, model, conditions, trusted, stop)] {
          info_ = info;
          lastInputs_ = info.inputs;
        });
      },
      [this](const Error* error) {
        if (error != nullptr) {
          error_ = *error;
          info_.reset();
        }
        emit changed();
      });
  emit changed();
}

void ModelState::follow(const Study& study) {
  if (!loaded_) return;
  if (study.model != loaded_) {
    clear();
  } else if (shapingWorkload(study.conditions) != workload_) {
    load(study);
  }
}

void ModelState::clear() {
  job_.abandon();
  loaded_.reset();
  lastInputs_.clear();
  info_.reset();
  error_.reset();
  emit changed();
}

}  // namespace tb::ui
