// The commands that describe the others: shell completion and the man page.

#include <CLI/CLI.hpp>

#include "app/cli/commands/commands.h"
#include "app/cli/help/completion_scripts.h"
#include "app/cli/help/man_page.h"
#include "app/cli/output/terminal.h"
#include "core/document/json.h"

namespace tb::cli {
namespace {

struct HelpArguments : Arguments {
  const CLI::App* root = nullptr;
};

int print(const std::string& text, const Arguments& arguments) {
  printRaw(arguments.json ? toJson(Value::map({{"ok", true}, {"text", text}})) : text);
  return 0;
}

int completion(const HelpArguments& arguments) {
  return print(completionScript(arguments.input, outlineOf(*arguments.root)), arguments);
}

int manual(const HelpArguments& arguments) {
  return print(manPage(outlineOf(*arguments.root)), arguments);
}

}  // namespace

void addHelpCommands(CommandLine& line) {
  const auto [completing, ofCompletion] = line.add(line.root(), "completion", "Print a shell's completion", completion);
  completing.add_option("SHELL", ofCompletion.input)->required()->check(CLI::IsMember({"bash", "fish", "zsh"}));
  ofCompletion.root = &line.root();
  line.add(line.root(), "manual", "Print the man page", manual).second.root = &line.root();
}

}  // namespace tb::cli
