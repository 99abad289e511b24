#pragma once

#include <QObject>
#include <optional>

#include "core/settings/study.h"
#include "core/tuning/machine.h"
#include "ui/state/job.h"

namespace tb::ui {

/// What is known of the study's model. Loading runs a model's code, so it starts only on the user's word.
class ModelState : public QObject {
  Q_OBJECT

 public:
  explicit ModelState(const Machine& machine) : machine_(machine) {}

  void load(const Study& study);
  /// Forgets another model, and loads this one again for a new workload if the user has loaded it before.
  void follow(const Study& study);
  void clear();
  /// Lets this model, and no other, run Hub code and pickles.
  void trust(const ModelSource& model) { trusted_ = model; }
  bool trusts(const std::optional<ModelSource>& model) const { return model && trusted_ == model; }

  bool isLoading() const { return job_.isRunning(); }
  const std::optional<ModelInfo>& info() const { return info_; }
  /// Of the last load that worked, so that inputs which have broken it can be put right.
  const std::vector<InputInfo>& lastInputs() const { return lastInputs_; }
  const std::optional<Error>& error() const { return error_; }

 signals:
  void changed();

 private:
  const Machine& machine_;
  std::optional<ModelSource> loaded_;
  std::optional<ModelSource> trusted_;
  Value::List workload_;  // the part that shapes the model and its inputs
  std::optional<ModelInfo> info_;
  std::vector<InputInfo> lastInputs_;
  std::optional<Error> error_;
  Job job_;
};

}  // namespace tb::ui
