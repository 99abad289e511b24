#pragma once

#include <chrono>
#include <optional>
#include <string>

namespace tb {

/// How long a reader waits for a line before it looks for a request to stop.
inline constexpr std::chrono::milliseconds kStopLatency{50};

/// The standard streams of a process, on this machine or another. The process ends with this object.
class LineStream {
 public:
  virtual ~LineStream() = default;

  /// Writes to standard input. Does nothing if the process has exited, which the next read detects.
  virtual void writeLine(const std::string& line) = 0;
  /// Reads a line of output. Empty if none comes within `wait`, or at its end. Throws Error if the connection is lost.
  virtual std::optional<std::string> readLine(std::chrono::milliseconds wait) = 0;
  virtual bool outputEnded() const = 0;
  /// The end of what it wrote to standard error.
  virtual const std::string& errorTail() const = 0;
  /// The prefix that turns a local absolute path into the path at which the process finds that file.
  virtual std::string pathPrefix() const { return {}; }
};

}  // namespace tb
