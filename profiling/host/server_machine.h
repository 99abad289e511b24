#pragma once

#include <cmath>
#include <functional>
#include <memory>

#include "core/settings/study.h"
#include "core/tuning/machine.h"
#include "profiling/host/line_stream.h"

namespace tb {

class Server;

/// One of tunebench_runner's modules, to be started.
struct Launch {
  std::string module;
  Words arguments = {};
  std::function<void(const Progress&)> onProgress = {};
  const Study* study = nullptr;  // whose files it will read
  fs::path output = {};          // a folder for it to write to, which it is given as --out
};

/// A machine on which this process drives the runner. Only starting it differs from one to another.
class ServerMachine : public Machine {
 public:
  Capabilities probe(const std::stop_token& stop) const override;
  ModelInfo inspect(const ModelSource& model, const Conditions& conditions, bool trusted,
                    const std::stop_token& stop) const override;
  RunResult run(const RunRequest& request, const RunObserver& observer, const std::stop_token& stop) const override;

  /// Runs a module that prints the protocol's events, and gives its reply.
  virtual Value runModule(const Launch& launch, const std::stop_token& stop) const = 0;

 protected:
  /// What a run depends on, besides the machine's capabilities.
  struct Site {
    Value::Map environment = {};     // for the result
    double groupSeconds = HUGE_VAL;  // see compare()
  };

  virtual std::unique_ptr<LineStream> start(const Launch& launch, const std::stop_token& stop) const = 0;
  virtual void remember(const Value& probe) const = 0;
  /// Throws Error if a run on this device would not be what was asked for.
  virtual Site site(const std::string& /*device*/) const { return {}; }

 private:
  Capabilities probeThrough(Server& server) const;
};

/// Throws Error unless the request's study can run.
Study readRunnableStudy(const RunRequest& request, const Capabilities& capabilities);
/// A result that has only what is known before a machine is reached.
RunResult describeWork(const Study& study, const RunRequest& request);
/// Sets an earlier result aside, and saves the study.
ResultFolder createResultFolder(const Study& study, const RunRequest& request);

}  // namespace tb
