#include "app/cli/help/command_outline.h"

#include <CLI/CLI.hpp>

namespace tb::cli {
namespace {

OptionOutline outlineOfOption(const CLI::Option& option) {
  OptionOutline outline{
      split(option.get_name(false, true), ','), option.get_description(), {}, {}, option.get_positional()};
  if (option.get_expected_max() == 0) return outline;
  // CLI11 gives a set of choices only as text: "TEXT:{a,b}".
  const std::string type = option.get_type_name();
  outline.value = type.substr(0, type.find(':'));
  if (const std::size_t open = type.find('{'); open != std::string::npos)
    outline.choices = split(type.substr(open + 1, type.find('}') - open - 1), ',');
  return outline;
}

void collect(const CLI::App& command, const Words& path, std::vector<CommandOutline>& outlines) {
  const auto children = command.get_subcommands([](const CLI::App* child) { return !child->get_group().empty(); });
  CommandOutline outline{path, command.get_description(), command.get_footer(), {}, {}};
  for (const CLI::Option* option : command.get_options()) outline.options.push_back(outlineOfOption(*option));
  for (const CLI::App* child : children) outline.subcommands.emplace_back(child->get_name(), child->get_description());
  outlines.push_back(std::move(outline));
  for (const CLI::App* child : children) {
    Words below = path;
    below.push_back(child->get_name());
    collect(*child, below, outlines);
  }
}

}  // namespace

std::vector<CommandOutline> outlineOf(const CLI::App& root) {
  std::vector<CommandOutline> outlines;
  collect(root, {}, outlines);
  return outlines;
}

}  // namespace tb::cli
