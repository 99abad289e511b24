#pragma once

#include <functional>
#include <optional>

#include "core/base/files.h"
#include "profiling/collector/offline/chrome_trace.h"
#include "profiling/host/process/foreground_process.h"

namespace tb {

struct RecordRequest {
  Words command;
  fs::path trace;
  double delaySeconds = 0;
  std::optional<double> durationSeconds;
  bool outputToErrors = false;  // redirects the command's stdout to stderr, keeping ours clean
};

using collector::TraceTally;

/// Runs a command to its end, with the collector injected into it and its children. The trace is written, and
/// `onWritten` called, as soon as recording ends. Throws Error, but never while the command runs.
Ending record(const RecordRequest& request, const std::function<void(const TraceTally&)>& onWritten);

/// Makes the trace from the folder that an unfinished record() left. Throws Error.
TraceTally recoverRecording(const fs::path& folder, const fs::path& trace);

}  // namespace tb
