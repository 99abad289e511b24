#pragma once

#include <functional>
#include <memory>
#include <string>

#include "app/cli/arguments.h"

namespace CLI {
class App;
}

namespace tb::cli {

/// Where each group of commands declares its options. A command returns the exit status, or throws Error or Cancelled.
class CommandLine {
 public:
  explicit CommandLine(CLI::App& app);

  CLI::App& root() { return app_; }

  /// Adds a command with the common options, and gives it with the arguments to bind its own options to.
  template <typename Own>
  std::pair<CLI::App&, Own&> add(CLI::App& parent, const char* name, const char* description,
                                 int (*command)(const Own&)) {
    const auto own = std::make_shared<Own>();
    return {add(parent, name, description, *own, [own, command] { return command(*own); }), *own};
  }

  /// After parsing. With no command, it opens the window.
  int runChosen() const { return chosen_(); }

 private:
  CLI::App& add(CLI::App& parent, const char* name, const char* description, Arguments& arguments,
                std::function<int()> command);

  CLI::App& app_;
  Arguments leading_;  // those before the command
  std::function<int()> chosen_;
};

void addMeasuringCommands(CommandLine& line);
void addConfigCommands(CommandLine& line);
void addTraceCommands(CommandLine& line);
void addHelpCommands(CommandLine& line);

}  // namespace tb::cli
