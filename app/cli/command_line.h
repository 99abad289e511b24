#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "app/cli/input/arguments.h"

namespace CLI {
class App;
}

namespace tb::cli {

/// The registry of commands and their options. A command returns the exit status, or throws Error or Cancelled.
class CommandLine {
 public:
  explicit CommandLine(CLI::App& app);

  CLI::App& root() { return app_; }

  /// Adds a command with the common options. Returns it, and the arguments struct to bind its own options to.
  template <typename Own>
  std::pair<CLI::App&, Own&> add(CLI::App& parent, const char* name, const char* description,
                                 int (*command)(const Own&)) {
    const auto own = std::make_shared<Own>();
    return {add(parent, name, description, *own, [own, command] { return command(*own); }), *own};
  }

  /// Has this command take the words after `--` as they are, as a user's command. CLI11 would split "[a,b]".
  void takeCommand(CLI::App& command, Arguments& arguments);

  /// Throws what CLI11 throws.
  void parse(int count, char** words);
  /// Runs the parsed command, or opens the window if there is none.
  int runChosen() const { return chosen_(); }

 private:
  CLI::App& add(CLI::App& parent, const char* name, const char* description, Arguments& arguments,
                std::function<int()> command);

  CLI::App& app_;
  Arguments leading_;  // options given before the command
  std::function<int()> chosen_;
  std::map<std::string, Arguments*> takers_;  // by the name of the command
};

}  // namespace tb::cli
