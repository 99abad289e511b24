#pragma once

#include <stdexcept>
#include <string>
#include <utility>

namespace tb {

/// An error that the user can fix. what() is the cause and remedy() the next step, each in whole sentences.
class Error : public std::runtime_error {
 public:
  enum class Kind { Invalid, Unreadable, Usage };

  Error(Kind kind, std::string code, const std::string& cause, std::string remedy)
      : std::runtime_error(cause), kind_(kind), code_(std::move(code)), remedy_(std::move(remedy)) {}

  Kind kind() const { return kind_; }
  const std::string& code() const { return code_; }
  const std::string& remedy() const { return remedy_; }

 private:
  Kind kind_;
  std::string code_;
  std::string remedy_;
};

/// Thrown by long work when its stop token is set.
class Cancelled : public std::runtime_error {
 public:
  Cancelled() : std::runtime_error("Stopped.") {}
};

}  // namespace tb
