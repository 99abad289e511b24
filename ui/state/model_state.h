#pragma once

#include <QObject>
#include <optional>

#include "core/machines/machine.h"
#include "core/settings/study/study.h"
#include "ui/state/background_task.h"

namespace tb::ui {

/// The description of the study's model. Loading runs the model's code, so it starts only at the user's request.
class ModelState : public QObject {
  Q_OBJECT

 public:
  explicit ModelState(const Machine& machine) : machine_(machine) {}

  void load(const Study& study);
  /// Tracks the study: forgets a replaced model, and reloads an already loaded one if the workload changed.
  void follow(const Study& study);
  void clear();
  /// Lets this model, and no other, run Hub code and pickles.
  void trust(const ModelSource& model) { trusted_ = model; }
  bool trusts(const std::optional<ModelSource>& model) const { return model && trusted_ == model; }

  bool isLoading() const { return job_.isRunning(); }
  const std::optional<ModelInfo>& info() const { return info_; }
  /// The inputs of the last successful load, so that the user can correct an edit that broke loading.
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
  BackgroundTask job_;
};

}  // namespace tb::ui
