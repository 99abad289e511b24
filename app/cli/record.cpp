#include <fmt/core.h>

#include "app/cli/measuring_commands.h"
#include "app/cli/output_file.h"
#include "app/cli/terminal.h"
#include "core/base/error.h"
#include "core/base/own_outputs.h"
#include "core/base/units.h"
#include "core/document/json.h"
#include "profiling/host/recorder.h"

namespace tb::cli {
namespace {

std::string exactly(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", formatExactCount(static_cast<std::int64_t>(count)), noun, count == 1 ? "" : "s");
}

/// On standard error, since standard output is the command's.
void announce(const TraceTally& tally, const std::string& trace) {
  for (const std::string& notice : tally.notices) printLine(notice, Style::Warning, stderr);
  printLine(fmt::format("Wrote {}: {}, {} and {}.", trace, exactly(tally.ranges, "range"),
                        exactly(tally.calls, "CUDA call"), exactly(tally.kernels, "kernel")),
            Style::Plain, stderr);
  if (tally.processes == 0) {
    printLine("The command used neither CUDA nor NVTX while it was recorded.", Style::Warning, stderr);
  } else if (tally.tracedGpu && tally.ranges == 0) {
    printLine("For PyTorch's operators, run the steps under torch.autograd.profiler.emit_nvtx().", Style::Muted,
              stderr);
  }
}

}  // namespace

int record(const RecordArguments& arguments) {
  if (arguments.command.empty() == arguments.recover.empty()) {
    throw Error(Error::Kind::Usage, "usage", "Give either a command or --recover.",
                "For example: tunebench record -o trace.json.gz -- python train.py");
  }
  TraceTally tally;
  requireReplaceable(arguments.output, arguments);
  const auto onWritten = [&](const TraceTally& written) {
    rememberOutput(arguments.output);
    announce(tally = written, arguments.output);
  };
  Ending ending;
  if (arguments.recover.empty()) {
    ending = tb::record({arguments.command, arguments.output, arguments.delay, arguments.duration, arguments.json},
                        onWritten);
  } else {
    onWritten(recoverRecording(arguments.recover, arguments.output));
  }
  if (arguments.json) {
    const auto count = [](std::size_t value) { return Value(static_cast<std::int64_t>(value)); };
    printRaw(toJson(Value::map({{"ok", ending.exitCode == 0},
                                {"trace", arguments.output},
                                {"exit_code", ending.signal == 0 ? Value(ending.exitCode) : Value()},
                                {"signal", ending.signal == 0 ? Value() : Value(ending.signal)},
                                {"processes", count(tally.processes)},
                                {"ranges", count(tally.ranges)},
                                {"cuda_calls", tally.tracedGpu ? count(tally.calls) : Value()},
                                {"kernels", tally.tracedGpu ? count(tally.kernels) : Value()},
                                {"notices", tally.notices}})));
  }
  return passOn(ending);
}

}  // namespace tb::cli
