#include "ui/state/model_state.h"

namespace tb::ui {
namespace {

Value::List shapingWorkload(const Conditions& conditions) {
  return {conditions["workload.task"], conditions["workload.batch_size"], conditions["workload.sequence_length"]};
}

}  // namespace

void ModelState::load(const Study& study) {
  if (!study.model) return;
  loaded_ = study.model;
  workload_ = shapingWorkload(study.conditions);
  error_.reset();
  job_.start(
      [this, model = *study.model, conditions = study.conditions, trusted = trusts(study.model)](
          const std::stop_token& stop, const Job::Post& post) {
        post([this, info = machine_.inspect(model, conditions, trusted, stop)] { info_ = info; });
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
  info_.reset();
  error_.reset();
  emit changed();
}

}  // namespace tb::ui
