#pragma once

#include <functional>
#include <stop_token>
#include <string>

#include "core/base/text.h"
#include "core/document/value.h"
#include "core/measure/schedule/run_record.h"
#include "profiling/host/process/line_stream.h"

namespace tb {

/// The command that calls main() in a module of tunebench_runner, which is under `shared`: see sharedFolder().
Words moduleCommand(const std::string& python, const fs::path& shared, const std::string& module,
                    const Words& arguments);

/// Reads a module's protocol events until its reply, and returns it. `python` is for messages. Throws Error, Cancelled.
Value awaitReply(LineStream& process, const std::string& python, const std::string& module,
                 const std::function<void(const Progress&)>& onProgress, const std::stop_token& stop);

/// The last line of the text. In a failed Python process's stderr, that is the exception.
std::string lastLine(std::string_view text);

inline constexpr const char* kChoosePython = "Name an interpreter that has PyTorch with --python or TUNEBENCH_PYTHON.";

}  // namespace tb
