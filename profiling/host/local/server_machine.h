#pragma once

#include <cmath>
#include <functional>
#include <memory>

#include "core/machines/machine.h"
#include "core/settings/study/study.h"
#include "profiling/host/process/line_stream.h"

namespace tb {

class Server;

/// A request to start one of tunebench_runner's modules.
struct Launch {
  std::string module;
  Words arguments = {};
  std::function<void(const Progress&)> onProgress = {};
  const Study* study = nullptr;  // the study whose files the module reads
  fs::path output = {};          // a folder for it to write to, which it is given as --out
};

/// A Machine that drives the Python runner from this process. Subclasses differ in how they start it.
class ServerMachine : public Machine {
 public:
  Capabilities probe(const std::stop_token& stop) const override;
  ModelInfo inspect(const ModelSource& model, const Conditions& conditions, bool trusted,
                    const std::stop_token& stop) const override;
  RunResult run(const RunRequest& request, const RunObserver& observer, const std::stop_token& stop) const override;

  /// Runs a module that prints the protocol's events, and gives its reply.
  virtual Value runModule(const Launch& launch, const std::stop_token& stop) const = 0;

 protected:
  /// What a subclass contributes to a run, besides the machine's capabilities.
  struct Site {
    Value::Map environment = {};     // extra entries for the result's environment
    double groupSeconds = HUGE_VAL;  // see compare()
  };

  virtual std::unique_ptr<LineStream> start(const Launch& launch, const std::stop_token& stop) const = 0;
  virtual void remember(const Value& probe) const = 0;
  /// Describes where the run takes place. Throws Error if `device` contradicts what was requested.
  virtual Site site(const std::string& /*device*/) const { return {}; }

 private:
  Capabilities probeThrough(Server& server) const;
};

/// Parses the request's study. Throws Error if it cannot run.
Study readRunnableStudy(const RunRequest& request, const Capabilities& capabilities);
/// An initial result, with only what is known before a machine is reached.
RunResult describeWork(const Study& study, const RunRequest& request);
/// Creates the result folder, setting an earlier result aside, and saves the study in it.
ResultFolder createResultFolder(const Study& study, const RunRequest& request);

}  // namespace tb
