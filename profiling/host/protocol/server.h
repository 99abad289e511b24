#pragma once

#include <deque>
#include <fstream>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "core/base/files.h"
#include "core/base/text.h"
#include "core/document/value.h"
#include "profiling/host/process/line_stream.h"

namespace tb {

/// The Python process that imports torch once and starts the workers. Not thread-safe. Throws Error or Cancelled.
class Server {
 public:
  /// `python` is for messages. `preload` names what to import besides torch: see tunebench_runner/process/preload.py.
  Server(std::unique_ptr<LineStream> process, std::string python, const Words& preload, std::stop_token stop);

  /// "fork", or "spawn" where forking is unsafe.
  const std::string& startMethod() const { return startMethod_; }
  std::string pathPrefix() const { return process_->pathPrefix(); }

 private:
  friend class Worker;
  using Deadline = std::chrono::steady_clock::time_point;

  struct WorkerState {
    std::ofstream log;
    std::size_t loggedBytes = 0;
    std::optional<Value> exit;
    std::deque<Value> inbox;  // several workers may be busy at once
  };

  void send(const Value& message);
  /// The next message other than log output, which is also filed under its worker. Empty at the deadline.
  std::optional<Value> receive(Deadline deadline, bool stoppable = true);
  Value receiveWhileStarting();
  static void log(WorkerState& worker, const std::string& text);

  std::string python_;
  std::stop_token stop_;
  std::unique_ptr<LineStream> process_;
  std::string startMethod_;
  std::map<std::int64_t, WorkerState> workers_;
  std::int64_t lastWorker_ = 0;
};

}  // namespace tb
