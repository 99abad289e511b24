#pragma once

#include "core/model/model_source.h"
#include "core/tuning/runner.h"
#include "profiling/host/server.h"

namespace tb {

/// Runs trials in a server's workers. The server must outlive them.
class PythonRunner : public Runner {
 public:
  /// `device` is resolved: "cpu" or "cuda:N".
  PythonRunner(Server& server, const ModelSource& model, const Conditions& conditions, const std::string& device,
               bool trusted);

  std::unique_ptr<Trial> start(TrialSpec spec) override;
  /// Needs no weights from the Hub. Throws as a Trial does.
  ModelInfo inspect();

 private:
  Server& server_;
  Value::Map job_;  // the model and the workload, as arguments of a call
  double timeoutSeconds_;
  std::int64_t ranks_;
  std::optional<std::int64_t> jobs_;
};

}  // namespace tb
