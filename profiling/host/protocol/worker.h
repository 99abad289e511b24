#pragma once

#include <functional>
#include <string>

#include "profiling/host/protocol/server.h"

namespace tb {

/// A worker process started by a Server. It ends with this object.
class Worker {
 public:
  struct Options {
    double timeoutSeconds = 0;  // for each phase
    fs::path log = {};          // none if empty
    std::function<void(const std::string&)> onPhase = {};
    std::optional<Server::Deadline> deadline = {};  // for all phases together, until liftDeadline()
  };

  Worker(Server& server, Options options);
  ~Worker();
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;

  /// Calls a method of tunebench_runner.calls.Calls, which is in `phase` until it names another. A file that it sends
  /// goes to `download`. Throws TrialFailure, Cancelled, or Error if the server is lost.
  Value call(const char* name, Value::Map arguments, std::string phase, AtomicFile* download = nullptr);

  /// The asynchronous form of call(): begin() sends it, and poll() returns the result if it comes within `wait`.
  void begin(const char* name, Value::Map arguments, std::string phase);
  std::optional<Value> poll(std::chrono::milliseconds wait, AtomicFile* download = nullptr);
  void liftDeadline() { options_.deadline.reset(); }

 private:
  void enter(std::string phase);
  /// Ends the process, and waits for it to exit so that its memory is free.
  void stop(bool dumpStack);
  [[noreturn]] void reportDeath(bool timedOut);

  Server& server_;
  Options options_;
  std::int64_t id_;
  std::string phase_;
  Server::Deadline deadline_;  // when the current phase times out
};

}  // namespace tb
