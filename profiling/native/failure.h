#pragma once

#include <stdexcept>
#include <string>

namespace tb::native {

/// A failure whose `kind` core/measure/findings/failure_findings.cpp explains. The message holds only the details.
struct Failure : std::runtime_error {
  Failure(const char* known, const std::string& message) : std::runtime_error(message), kind(known) {}

  const char* kind;
};

}  // namespace tb::native
