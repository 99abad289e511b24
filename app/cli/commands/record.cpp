#include <fmt/core.h>

#include "app/cli/commands/commands.h"
#include "app/cli/commands/shared_options.h"
#include "app/cli/input/model_arguments.h"
#include "app/cli/output/output_file.h"
#include "app/cli/output/terminal.h"
#include "core/base/error.h"
#include "core/base/own_outputs.h"
#include "core/base/units.h"
#include "core/document/json.h"
#include "profiling/host/local/recorder.h"

namespace tb::cli {
namespace {

struct RecordArguments : Arguments {
  std::string output;
  std::string recover;
  double delay = 0;  // these two are in seconds
  std::optional<double> duration;
};

std::string exactly(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", formatExactCount(static_cast<std::int64_t>(count)), noun, count == 1 ? "" : "s");
}

/// Prints a summary of the trace to standard error, since standard output belongs to the recorded command.
void announce(const TraceTally& tally, const std::string& trace) {
  for (const std::string& notice : tally.notices) printLine(notice, Emphasis::Warning, stderr);
  printLine(fmt::format("Wrote {}: {}, {} and {}.", trace, exactly(tally.ranges, "range"),
                        exactly(tally.calls, "CUDA call"), exactly(tally.kernels, "kernel")),
            Emphasis::Plain, stderr);
  if (tally.processes == 0) {
    printLine("The command used neither CUDA nor NVTX while it was recorded.", Emphasis::Warning, stderr);
  } else if (tally.tracedGpu && tally.ranges == 0) {
    printLine("For PyTorch's operators, run the steps under torch.autograd.profiler.emit_nvtx().", Emphasis::Muted,
              stderr);
  }
}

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

}  // namespace

void addRecord(CommandLine& line) {
  const auto [command, arguments] = line.add(line.root(), "record", "Trace any program and its children", record);
  // Written so that NaN fails too.
  const CLI::Validator seconds(
      [](const std::string& text) {
        const double value = std::strtod(text.c_str(), nullptr);
        return value >= 0 && value <= 1e8 ? "" : "must be from 0 to 100,000,000 seconds";
      },
      "");
  command.add_option("-o,--output", arguments.output, "The gzipped Chrome trace to write")
      ->type_name("TRACE")
      ->required();
  command.add_flag("-y,--yes", arguments.yes, "Replace that file, whatever it holds");
  command.add_option("--delay", arguments.delay, "Begin to record this long after the start")
      ->type_name("SECONDS")
      ->check(seconds);
  command.add_option("--duration", arguments.duration, "Record for this long; the command runs on")
      ->type_name("SECONDS")
      ->check(seconds);
  command.add_option("--recover", arguments.recover, "Make the trace from what a killed `record` left")
      ->type_name("DIR");
  command.add_option("COMMAND", arguments.command, "After --");
}

}  // namespace tb::cli
