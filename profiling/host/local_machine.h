#pragma once

#include "core/tuning/machine.h"

namespace tb {

class LocalMachine : public Machine {
 public:
  /// Without `python`: TUNEBENCH_PYTHON, else the environment that ./dev set up, else python3.
  explicit LocalMachine(std::string python = {});

  std::string python() const override { return python_; }
  Capabilities knownCapabilities() const override;
  Capabilities probe(const std::stop_token& stop) const override;
  ModelInfo inspect(const ModelSource& model, const Conditions& conditions, bool trusted,
                    const std::stop_token& stop) const override;
  RunResult run(const RunRequest& request, const RunObserver& observer, const std::stop_token& stop) const override;

 private:
  std::string python_;
};

}  // namespace tb
