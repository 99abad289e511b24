#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <sys/types.h>

namespace tb {

/// A child in a session of its own, spoken to in lines. The destructor ends everything in that session.
/// Make and destroy it on one thread: the child asks to be told when the thread that started it ends.
class ChildProcess {
 public:
  /// Searches PATH, and uses no shell. Throws std::system_error.
  explicit ChildProcess(const std::vector<std::string>& command);
  ~ChildProcess();
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;

  /// Does nothing once the child has gone; reading finds that out.
  void writeLine(const std::string& line);
  /// Empty if no whole line comes within `wait`, or the output has ended.
  std::optional<std::string> readLine(std::chrono::milliseconds wait);
  bool outputEnded() const { return outputEnded_; }
  /// The end of what it wrote to standard error.
  const std::string& errorTail() const { return errorTail_; }

 private:
  std::optional<std::string> takeLine();

  pid_t pid_ = 0;
  int channel_ = -1;  // its standard input and output
  int errors_ = -1;
  std::string unread_;
  std::string errorTail_;
  bool outputEnded_ = false;
};

}  // namespace tb
