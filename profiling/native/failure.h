#pragma once

#include <stdexcept>
#include <string>

namespace tb::native {

/// A failure of a kind that core/tuning/failure_findings.cpp words. The message holds only the particulars.
struct Failure : std::runtime_error {
  Failure(const char* known, const std::string& message) : std::runtime_error(message), kind(known) {}

  const char* kind;
};

}  // namespace tb::native
