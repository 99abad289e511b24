#include "app/cli/command_line.h"

#include <CLI/CLI.hpp>

#include "app/cli/open_window.h"

namespace tb::cli {
namespace {

void addCommonOptions(CLI::App& command, Arguments& arguments) {
  command.add_flag("--json", arguments.json, "Print one JSON document, on failure too");
  command.add_option("--python", arguments.python, "The interpreter that runs models (or set TUNEBENCH_PYTHON)")
      ->type_name("PATH");
}

}  // namespace

CommandLine::CommandLine(CLI::App& app) : app_(app) {
  app.add_option("FILE", leading_.input, "A study, model, job file, result or trace to open in the window");
  addCommonOptions(app, leading_);
  app.require_subcommand(0, 1);
  chosen_ = [this] {
    Words commands;
    for (const CLI::App* command : app_.get_subcommands({})) commands.push_back(command->get_name());
    return openWindow(leading_, commands);
  };
}

CLI::App& CommandLine::add(CLI::App& parent, const char* name, const char* description, Arguments& arguments,
                           std::function<int()> command) {
  CLI::App& added = *parent.add_subcommand(name, description);
  added.callback([this, &arguments, command = std::move(command)] {
    arguments.json |= leading_.json;
    if (arguments.python.empty()) arguments.python = leading_.python;
    chosen_ = command;
  });
  addCommonOptions(added, arguments);
  return added;
}

}  // namespace tb::cli
