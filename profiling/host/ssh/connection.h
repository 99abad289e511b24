#pragma once

#include <functional>
#include <map>
#include <memory>

#include "core/base/error.h"
#include "core/base/files.h"
#include "core/machines/placement.h"
#include "profiling/host/process/process.h"

namespace tb {

inline constexpr const char* kConnectionLostCode = "connection_lost";

/// A channel to tunebench_runner.remote_end on a placement's host through ssh, or on this machine if it names none.
/// Not thread-safe. Calls throw Error or Cancelled.
class Connection {
 public:
  using Terminal = ChildProcess::Terminal;
  /// For each file, by relative path, a token that changes when the file does.
  using Stamps = std::map<std::string, std::string>;

  Connection(const Placement& placement, Terminal terminal, std::stop_token stop);
  ~Connection();
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  /// A fact about the remote host, such as "architecture": see Requests.describe() in remote_end.py.
  const std::string& fact(std::string_view name) const { return facts_[name].text(); }
  /// The host, or "this machine".
  std::string where() const { return host_.empty() ? "this machine" : host_; }
  /// Replaces the stop token. An empty one lets the caller clean up after a stop.
  void watch(std::stop_token stop) { stop_ = std::move(stop); }

  /// Calls a method of remote_end.Requests. `onPart` is given the bytes of a file that it sends.
  Value ask(const char* request, Value::Map arguments, const std::function<void(std::string_view)>& onPart = {});
  /// Sends a request without waiting, and returns the number that its answer will carry.
  std::int64_t tell(const char* request, Value::Map arguments);
  void write(std::string_view bytes);
  /// Writes to a started module's input. Never throws, since a run that is being stopped still sends messages.
  void writeLine(const std::string& line) { process_->writeLine(line); }
  /// Reads a line, sending a heartbeat if one is due. Empty if no whole line comes within `wait`.
  std::optional<std::string> readLine(std::chrono::milliseconds wait);
  void idle(std::chrono::milliseconds time);
  const std::string& errorTail() const { return process_->errorTail(); }

  // Remote file access. Names are relative to the remote folder of jobs.
  Stamps stamps(const std::string& folder);
  std::optional<std::string> read(const std::string& name);
  void download(const std::string& name, const fs::path& destination);

 private:
  void greet(const Placement& placement);
  Error explainEnd();

  std::string host_;
  std::stop_token stop_;
  std::chrono::seconds patience_;
  std::unique_ptr<ChildProcess> process_;
  Value facts_;  // null until the remote end has answered
  std::chrono::steady_clock::time_point wroteAt_;
  std::int64_t lastRequest_ = 0;
};

}  // namespace tb
