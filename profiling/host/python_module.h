#pragma once

#include <functional>
#include <stop_token>
#include <string>

#include "core/base/text.h"
#include "core/document/value.h"

namespace tb {

/// The command that calls main() in a module of tunebench_runner.
Words moduleCommand(const std::string& python, const std::string& module, const Words& arguments = {});

/// Runs a module that prints the protocol's events, and gives its reply. Throws Error or Cancelled.
Value runModule(const std::string& python, const std::string& module, const Words& arguments,
                const std::function<void(const std::string&)>& onPhase, const std::stop_token& stop);

/// What a failed Python process last said, which is its exception.
std::string lastLine(std::string_view text);

inline constexpr const char* kChoosePython = "Name an interpreter that has PyTorch with --python or TUNEBENCH_PYTHON.";

}  // namespace tb
