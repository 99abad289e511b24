#pragma once

#include "core/measure/facts/runner.h"
#include "core/model/model_source.h"
#include "profiling/host/protocol/server.h"

namespace tb {

/// Runs trials in a server's workers. The server must outlive them.
class PythonRunner : public Runner {
 public:
  /// `device` is resolved: "cpu" or "cuda:N".
  PythonRunner(Server& server, const ModelSource& model, const Conditions& conditions, const std::string& device,
               bool trusted);

  std::unique_ptr<Trial> start(TrialSpec spec) override;
  /// Loads the model and describes it, without downloading weights from the Hub. Throws as a Trial does.
  ModelInfo inspect();

 private:
  Server& server_;
  Value revision_;  // the commit that the first trial found on the Hub, which all the others then load
  Value::Map job_;  // the model and the workload, as arguments of a call
  double timeoutSeconds_;
  std::int64_t ranks_;
  std::optional<std::int64_t> jobs_;
};

}  // namespace tb
