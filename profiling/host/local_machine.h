#pragma once

#include "profiling/host/server_machine.h"

namespace tb {

class LocalMachine : public ServerMachine {
 public:
  /// Without `python`: TUNEBENCH_PYTHON, else the environment that `tunebench setup` or ./dev made, else python3.
  explicit LocalMachine(std::string python = {});

  std::string python() const override { return python_; }
  Capabilities knownCapabilities() const override;
  Value runModule(const Launch& launch, const std::stop_token& stop) const override;

 protected:
  std::unique_ptr<LineStream> start(const Launch& launch, const std::stop_token& stop) const override;
  void remember(const Value& probe) const override;

 private:
  std::string python_;
};

}  // namespace tb
