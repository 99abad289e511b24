#include "app/cli/config_commands.h"

#include <CLI/CLI.hpp>

#include "app/cli/command_line.h"

namespace tb::cli {
namespace {

void addValidate(CommandLine& line) {
  const auto [command, arguments] = line.add(line.root(), "validate", "Check a study or a settings file", validate);
  command.add_option("FILE", arguments.input, "YAML or JSON")->required();
  command.add_option("--target", arguments.target, "The kind of file")->capture_default_str();
  command.add_flag("--strict", arguments.strict, "Fail on warnings too");
}

void addExport(CommandLine& line) {
  const auto [command, arguments] =
      line.add(line.root(), "export", "Write a candidate's settings for a job", exportSettings);
  command.add_option("SETTINGS|RESULT", arguments.input, "A result folder, a study or a settings file")->required();
  command.add_option("--target", arguments.target, "The kind of job")->capture_default_str();
  command.add_option("--candidate", arguments.candidate, "Which one (default: the winner)")->type_name("NAME");
  command.add_option("--format", arguments.format, "Default: by the file's name, else yaml")
      ->transform(CLI::IsMember({"yaml", "json"}, CLI::ignore_case));
  command.add_option("-o,--output", arguments.output, "The file to write (default: standard output)")
      ->type_name("FILE");
  command.add_flag("--dry-run", arguments.dryRun, "Show the content, and write nothing");
}

}  // namespace

void addConfigCommands(CommandLine& line) {
  addValidate(line);
  addExport(line);
  line.add(line.root(), "settings", "Describe every setting", settings);
}

}  // namespace tb::cli
