#pragma once

#include <stop_token>
#include <string_view>
#include <vector>

#include <sys/types.h>

#include "profiling/host/line_stream.h"

namespace tb {

/// A child in a session of its own, spoken to in lines. The destructor ends everything in that session.
/// Make and destroy it on one thread: the child asks to be told when the thread that started it ends.
class ChildProcess : public LineStream {
 public:
  /// With Terminal::Shared it stays in our session, so that it can ask for a password. Ctrl-C still passes it by.
  enum class Terminal { None, Shared };

  /// Searches PATH, and uses no shell. Throws std::system_error.
  explicit ChildProcess(const std::vector<std::string>& command, Terminal terminal = Terminal::None);
  ~ChildProcess() override;
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;

  void writeLine(const std::string& line) override { write(line + "\n"); }
  std::optional<std::string> readLine(std::chrono::milliseconds wait) override;
  bool outputEnded() const override { return outputEnded_; }
  const std::string& errorTail() const override { return errorTail_; }

  /// False if the child has gone. Throws Cancelled, perhaps after a part of the bytes.
  bool write(std::string_view bytes, const std::stop_token& stop = {});
  /// Closes its input, and discards its output. Gives its exit status, if it exits within `wait`.
  std::optional<int> finish(std::chrono::milliseconds wait);

 private:
  std::optional<std::string> takeLine();
  /// Waits for output, or for `events` on the channel, and takes in what has come.
  void exchange(std::chrono::milliseconds wait, short events = 0);

  pid_t pid_ = 0;
  int channel_ = -1;  // its standard input and output
  int errors_ = -1;
  std::string unread_;
  std::string errorTail_;
  bool outputEnded_ = false;
};

}  // namespace tb
