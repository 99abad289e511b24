#include "app/cli/help/man_page.h"

#include <fmt/core.h>

#include "core/base/installation.h"

namespace tb::cli {
namespace {

constexpr const char* kEnding = R"(.SH ENVIRONMENT
.TP
.B TUNEBENCH_PYTHON
The interpreter that runs models.
.TP
.B NO_COLOR
Plain output.
.SH "SEE ALSO"
The manual, in
.IR share/doc/tunebench .
)";

/// Escapes one line of text for roff, also at the start of a line.
std::string escaped(std::string_view text) {
  std::string roff = "\\&";
  for (const char letter : text) {
    roff += letter == '\\' ? "\\e" : letter == '-' ? "\\-" : letter == '\'' ? "\\(aq" : std::string(1, letter);
  }
  return roff;
}

/// A command's options and footer in roff, omitting the common options, `described`.
std::string describe(const CommandOutline& command, const std::vector<OptionOutline>& described) {
  std::string roff;
  for (const OptionOutline& option : command.options) {
    const auto isSame = [&](const OptionOutline& other) { return !other.positional && other.names == option.names; };
    if (std::any_of(described.begin(), described.end(), isSame)) continue;
    const std::string value = !option.choices.empty() ? join(option.choices, "|")
                              : option.positional     ? ""
                                                      : option.value;
    roff += fmt::format(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}\n", escaped(join(option.names, ", ")), escaped(value),
                        escaped(option.description));
  }
  if (command.footer.empty()) return roff;
  roff += ".PP\n.nf\n";
  for (const std::string& line : split(command.footer, '\n')) roff += escaped(line) + "\n";
  return roff + ".fi\n";
}

}  // namespace

std::string manPage(const std::vector<CommandOutline>& commands) {
  const CommandOutline& program = commands.front();
  std::string roff = fmt::format(
      ".TH TUNEBENCH 1 \"\" \"tunebench {}\"\n.SH NAME\ntunebench \\- find the PyTorch configuration to ship\n"
      ".SH SYNOPSIS\n.B tunebench\n.RI [ FILE ]\n.br\n.B tunebench\n.IR COMMAND \" [\" OPTIONS ]\n"
      ".SH DESCRIPTION\n{}\n{}.SH COMMANDS\n",
      version(), escaped(program.description), describe(program, {}));
  for (const CommandOutline& command : commands) {
    if (!command.subcommands.empty()) continue;
    roff += fmt::format(".SS {}\n{}\n{}", escaped(join(command.path, " ")), escaped(sentence(command.description)),
                        describe(command, program.options));
  }
  return roff + kEnding;
}

}  // namespace tb::cli
