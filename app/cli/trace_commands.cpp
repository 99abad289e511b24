#include "app/cli/trace_commands.h"

#include <CLI/CLI.hpp>

#include "app/cli/command_line.h"

namespace tb::cli {

void addTraceCommands(CommandLine& line) {
  CLI::App& trace = *line.root().add_subcommand("trace", "Analyse traces")->require_subcommand(1);
  const auto [command, arguments] =
      line.add(trace, "summary", "Tables of a trace's kernels and operators", traceSummary);
  command.add_option("FILE", arguments.input, "A Chrome trace, plain or gzipped")->required();
  command.add_option("--top", arguments.top, "Rows in each table (default: 15, or 5 with --json)")
      ->check(CLI::PositiveNumber);
}

}  // namespace tb::cli
