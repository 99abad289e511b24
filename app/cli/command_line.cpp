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

void CommandLine::takeCommand(CLI::App& command, Arguments& arguments) {
  takers_[command.get_name()] = &arguments;
  const auto misplaced = [](const std::string&) { return "it goes after --, as in: tunebench run -- python train.py"; };
  command.add_option("COMMAND", arguments.command, "After --, your job's own, such as python train.py")
      ->check(misplaced);
}

void CommandLine::parse(int count, char** words) {
  char** const dashes = std::find(words, words + count, std::string_view("--"));
  const auto commands = app_.get_subcommands({});
  const auto isCommand = [&](const char* word) {
    return std::ranges::any_of(commands, [&](const CLI::App* one) { return one->get_name() == word; });
  };
  char** const name = std::find_if(words + 1, dashes, isCommand);
  if (name == dashes || dashes == words + count || !takers_.contains(*name)) return app_.parse(count, words);
  takers_.at(*name)->command.assign(dashes + 1, words + count);
  app_.parse(static_cast<int>(dashes - words), words);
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
