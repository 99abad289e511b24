#include <fmt/core.h>

#include "app/cli/commands/commands.h"
#include "app/cli/commands/shared_options.h"
#include "app/cli/input/export_source.h"
#include "app/cli/input/study_input.h"
#include "app/cli/output/terminal.h"
#include "core/base/error.h"
#include "core/results/relocation.h"
#include "core/settings/rules/model_rules.h"
#include "profiling/host/local/launcher.h"
#include "profiling/host/local/local_machine.h"

namespace tb::cli {
namespace {

struct LaunchArguments : ConfigArguments {
  bool trustRemoteCode = false;
};

/// The user's command, or else the result's. Asks before running anything that the result names.
Command commandToLaunch(const LaunchArguments& arguments, const ExportSource& source) {
  if (arguments.command.empty() && !(source.result && source.result->isCommand())) {
    throw Error(Error::Kind::Usage, "usage", "There is no command to launch.",
                "Give it after --, as in: tunebench launch result -- python train.py");
  }
  if (!source.result) return {commandOf(arguments).words, {}};
  const ResultFolder folder(arguments.input);
  RunResult used;
  used.candidates.emplace_back().settings = source.chosen.settings;
  if (arguments.command.empty()) used.model = withRebasedPaths(*source.result, folder).model;
  requireConsent(untrustedCodeIn(*source.result, used, folder), arguments.trustRemoteCode);
  return arguments.command.empty() ? Command::parse(used.model, "/") : Command{commandOf(arguments).words, {}};
}

int launchJob(const LaunchArguments& arguments) {
  const LocalMachine machine(arguments.python);
  const Capabilities capabilities = machine.knownCapabilities();
  const ExportSource source = ExportSource::load(arguments, ownTarget(), {capabilities});
  const Settings& settings = source.chosen.settings;
  for (const Field* field : settings.changedFields()) {
    if (appliesTo(*field, true) && field->supported) continue;
    throw Error(Error::Kind::Invalid, "not_for_commands",
                fmt::format("{} cannot be applied to a script from outside.", field->key),
                "Choose another candidate, or remove that setting. Nothing was started.");
  }
  const Command command = commandToLaunch(arguments, source);
  command.requireWhole();
  if (source.result && source.result->isCommand()) {
    const Command measured = Command::parse(source.result->model, "/");
    if (measured.words != command.masked().words)
      printLine("note: What was measured is: " + measured.text(), Emphasis::Warning, stderr);
  }
  const Words changes = settings.differencesFrom({});
  printLine("tunebench: " + (changes.empty() ? "no setting changes" : join(changes, ", ")), Emphasis::Muted, stderr);
  if (const std::string& caution = source.chosen.provenance.caution; !caution.empty())
    printLine("note: " + caution, Emphasis::Warning, stderr);
  launch(command, settings, machine.isChosen() ? machine.python() : "");
}

}  // namespace

void addLaunch(CommandLine& line) {
  const auto [command, arguments] = line.add(line.root(), "launch", "Run your job with a result's winner", launchJob);
  command.add_option("RESULT|SETTINGS", arguments.input, "A result folder, or settings")->required();
  line.takeCommand(command, arguments);
  command.add_option("--candidate", arguments.candidate, "Which one (default: the winner)")->type_name("NAME");
  command.add_flag("--accept-unchecked", arguments.acceptUnchecked, "Use a candidate that could not be checked");
  command.add_flag("--force", arguments.force, "Use even a wrong one");
  command.add_flag("--trust-remote-code", arguments.trustRemoteCode, "With no COMMAND, run the result's own");
}

}  // namespace tb::cli
