#pragma once

#include <chrono>
#include <optional>
#include <string>

namespace tb {

/// The standard streams of a process, on this machine or another. The process ends with this object.
class LineStream {
 public:
  virtual ~LineStream() = default;

  /// Does nothing once the process has gone; reading finds that out.
  virtual void writeLine(const std::string& line) = 0;
  /// Empty if no whole line comes within `wait`, or the output has ended. Throws Error if its machine is lost.
  virtual std::optional<std::string> readLine(std::chrono::milliseconds wait) = 0;
  virtual bool outputEnded() const = 0;
  /// The end of what it wrote to standard error.
  virtual const std::string& errorTail() const = 0;
  /// What goes before one of our absolute paths, for the process to find that file.
  virtual std::string pathPrefix() const { return {}; }
};

}  // namespace tb
