#pragma once

#include "profiling/host/local/server_machine.h"

namespace tb {

class LocalMachine : public ServerMachine {
 public:
  /// `python` defaults to TUNEBENCH_PYTHON, else the environment that pip installed this program into, else the venv
  /// that `tunebench setup` or ./dev made, else python3.
  explicit LocalMachine(std::string python = {});

  std::string python() const override { return python_; }
  Capabilities knownCapabilities() const override;
  Value runModule(const Launch& launch, const std::stop_token& stop) const override;
  ModelInfo inspect(const ModelSource& model, const Conditions& conditions, bool trusted,
                    const std::stop_token& stop) const override;
  RunResult run(const RunRequest& request, const RunObserver& observer, const std::stop_token& stop) const override;

  /// Whether the user has named the interpreter.
  bool isChosen() const { return isChosen_; }
  /// The interpreter for a model. Unless the user has named one, a command has its own.
  std::string pythonFor(const ModelSource& model) const;

 protected:
  std::unique_ptr<LineStream> start(const Launch& launch, const std::stop_token& stop) const override;
  void remember(const Value& probe) const override;

 private:
  std::string python_;
  bool isChosen_ = false;
};

}  // namespace tb
