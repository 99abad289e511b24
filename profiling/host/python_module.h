#pragma once

#include <functional>
#include <stop_token>
#include <string>

#include "core/base/text.h"
#include "core/document/value.h"
#include "core/tuning/run_record.h"
#include "profiling/host/line_stream.h"

namespace tb {

/// The command that calls main() in a module of tunebench_runner, which is under `shared`: see sharedFolder().
Words moduleCommand(const std::string& python, const fs::path& shared, const std::string& module,
                    const Words& arguments);

/// Of a module that prints the protocol's events. `python` is for messages. Throws Error or Cancelled.
Value awaitReply(LineStream& process, const std::string& python, const std::string& module,
                 const std::function<void(const Progress&)>& onProgress, const std::stop_token& stop);

/// What a failed Python process last said, which is its exception.
std::string lastLine(std::string_view text);

inline constexpr const char* kChoosePython = "Name an interpreter that has PyTorch with --python or TUNEBENCH_PYTHON.";

}  // namespace tb
