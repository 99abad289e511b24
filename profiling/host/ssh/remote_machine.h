#pragma once

#include "profiling/host/local/server_machine.h"
#include "profiling/host/ssh/connection.h"

namespace tb {

/// Sends the runner and the study's files over a Connection, and drives the runner there. Each call has a connection
/// of its own.
class RemoteMachine : public ServerMachine {
 public:
  RemoteMachine(Placement placement, Connection::Terminal terminal)
      : placement_(std::move(placement)), terminal_(terminal) {}

  std::string python() const override;
  /// The last probe, which may be out of date: only probing can tell.
  Capabilities knownCapabilities() const override;
  RunResult run(const RunRequest& request, const RunObserver& observer, const std::stop_token& stop) const override;
  Value runModule(const Launch& launch, const std::stop_token& stop) const override;

 protected:
  std::unique_ptr<LineStream> start(const Launch& launch, const std::stop_token& stop) const override;
  void remember(const Value& probe) const override;
  Site site(const std::string& device) const override;

  const Placement& placement() const { return placement_; }
  Connection::Terminal terminal() const { return terminal_; }
  std::unique_ptr<Connection> connect(const std::function<void(const Progress&)>& onProgress,
                                      const std::stop_token& stop) const;
  /// As runModule(), with `wrapper` before the module's command.
  Value runModuleUnder(const Words& wrapper, const Launch& launch, const std::stop_token& stop) const;

 private:
  Placement placement_;
  Connection::Terminal terminal_;
};

/// A name that no other job or folder has.
std::string uniqueJobName();
/// Strips the remote `prefix` from the paths in a line of JSON, which makes them local paths.
std::string withoutPrefix(std::string json, const std::string& prefix);

}  // namespace tb
