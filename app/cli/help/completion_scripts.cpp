#include "app/cli/help/completion_scripts.h"

#include <fmt/core.h>

namespace tb::cli {
namespace {

/// The template of the bash script. Where it offers nothing, the shell completes file names.
constexpr const char* kBash = R"sh(_tunebench() {{
  local word command='' offer='' typed=${{COMP_WORDS[COMP_CWORD]}}
  for word in "${{COMP_WORDS[@]:1:COMP_CWORD-1}}"; do
    [[ $word == -- ]] && return
    case "$command $word" in {}) command="$command $word" ;; esac
  done
  case "$command ${{COMP_WORDS[COMP_CWORD-1]}}" in
{}  *)
    case "$command ${{typed:0:1}}" in
{}    esac
    ;;
  esac
  COMPREPLY=($(compgen -W "$offer" -- "$typed"))
}}
complete -o default -F _tunebench tunebench
)sh";

/// What can follow a command, other than an option or a file.
Words operandsOf(const CommandOutline& command) {
  Words words;
  for (const auto& subcommand : command.subcommands) words.push_back(subcommand.first);
  for (const OptionOutline& option : command.options) {
    if (option.positional) words.insert(words.end(), option.choices.begin(), option.choices.end());
  }
  return words;
}

std::string bashScript(const std::vector<CommandOutline>& commands) {
  Words paths;
  std::string afterOptions;
  std::string elsewhere;
  for (const CommandOutline& command : commands) {
    const std::string path = command.path.empty() ? "" : " " + join(command.path, " ");
    if (!path.empty()) paths.push_back("'" + path + "'");
    Words names;
    for (const OptionOutline& option : command.options) {
      if (option.positional) continue;
      for (const std::string& name : option.names) {
        names.push_back(name);
        if (!option.value.empty())
          afterOptions += fmt::format("  '{} {}') offer='{}' ;;\n", path, name, join(option.choices, " "));
      }
    }
    elsewhere += fmt::format("    '{} -') offer='{}' ;;\n", path, join(names, " "));
    if (const Words operands = operandsOf(command); !operands.empty())
      elsewhere += fmt::format("    '{0} ' | '{0} '?) offer='{1}' ;;\n", path, join(operands, " "));
  }
  return fmt::format(kBash, join(paths, " | "), afterOptions, elsewhere);
}

std::string fishQuoted(std::string_view text) {
  std::string quoted = "'";
  for (const char letter : text) {
    if (letter == '\'' || letter == '\\') quoted += '\\';
    quoted += letter;
  }
  return quoted + "'";
}

std::string fishScript(const std::vector<CommandOutline>& commands) {
  std::string script;
  for (const CommandOutline& command : commands) {
    Words conditions;
    Words children;
    for (const std::string& word : command.path) conditions.push_back("__fish_seen_subcommand_from " + word);
    for (const auto& subcommand : command.subcommands) children.push_back(subcommand.first);
    if (!children.empty()) conditions.push_back("not __fish_seen_subcommand_from " + join(children, " "));
    const std::string start = "complete -c tunebench -n " + fishQuoted(join(conditions, "; and "));
    for (const auto& [name, description] : command.subcommands)
      script += fmt::format("{} -a {} -d {}\n", start, name, fishQuoted(description));
    for (const OptionOutline& option : command.options) {
      if (option.positional && option.choices.empty()) continue;
      script += start;
      for (const std::string& name : option.positional ? Words() : option.names)
        script += name.starts_with("--") ? " -l " + name.substr(2) : " -s " + name.substr(1);
      if (!option.value.empty() && !option.positional) script += " -r";
      if (!option.choices.empty()) script += " -f -a " + fishQuoted(join(option.choices, " "));
      script += " -d " + fishQuoted(option.description) + "\n";
    }
  }
  return script;
}

}  // namespace

std::string completionScript(std::string_view shell, const std::vector<CommandOutline>& commands) {
  if (shell == "fish") return fishScript(commands);
  return (shell == "zsh" ? "autoload -U +X bashcompinit && bashcompinit\n" : "") + bashScript(commands);
}

}  // namespace tb::cli
