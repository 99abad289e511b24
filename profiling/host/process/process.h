#pragma once

#include <stop_token>
#include <string_view>
#include <vector>

#include <sys/types.h>

#include "profiling/host/process/line_stream.h"

namespace tb {

/// A child process in its own session, with line-based I/O. The destructor kills everything in that session.
/// Create and destroy it on one thread: the child asks for a signal when the thread that started it ends.
class ChildProcess : public LineStream {
 public:
  /// Shared keeps the child in our session, so that it can prompt for a password. Ctrl-C still does not reach it.
  enum class Terminal { None, Shared };

  /// Starts the command, searching PATH and using no shell. Throws std::system_error.
  explicit ChildProcess(const std::vector<std::string>& command, Terminal terminal = Terminal::None);
  ~ChildProcess() override;
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;

  void writeLine(const std::string& line) override { write(line + "\n"); }
  std::optional<std::string> readLine(std::chrono::milliseconds wait) override;
  bool outputEnded() const override { return outputEnded_; }
  const std::string& errorTail() const override { return errorTail_; }

  /// Writes to the child's input. False if it has exited. Throws Cancelled, possibly after a partial write.
  bool write(std::string_view bytes, const std::stop_token& stop = {});
  /// Closes its input, and discards its output. Gives its exit status, if it exits within `wait`.
  std::optional<int> finish(std::chrono::milliseconds wait);

 private:
  std::optional<std::string> takeLine();
  /// Polls for output, or for `events` on the channel, and buffers what has arrived.
  void exchange(std::chrono::milliseconds wait, short events = 0);

  pid_t pid_ = 0;
  int channel_ = -1;  // its standard input and output
  int errors_ = -1;
  std::string unread_;
  std::string errorTail_;
  bool outputEnded_ = false;
};

}  // namespace tb
