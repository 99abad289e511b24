#pragma once

#include "core/base/text.h"

namespace CLI {
class App;
}

namespace tb::cli {

struct OptionOutline {
  Words names;  // with their dashes; for a positional argument, its name
  std::string description;
  std::string value;  // such as FILE; empty for a flag
  Words choices;
  bool positional = false;
};

struct CommandOutline {
  Words path;  // such as {"trace", "diff"}; empty for the program itself
  std::string description;
  std::string footer;
  std::vector<OptionOutline> options;
  std::vector<std::pair<std::string, std::string>> subcommands;  // names and descriptions
};

/// The program and each command that --help lists, parents first.
std::vector<CommandOutline> outlineOf(const CLI::App& root);

}  // namespace tb::cli
