#include "core/workflows/script_usage.h"

#include <fmt/core.h>

#include "core/document/json.h"
#include "core/document/scripts/shell_words.h"

namespace tb {

std::string launchCommand(std::string_view settings, const Command& command) {
  return fmt::format("tunebench launch {} -- {}", quoteForShell(settings), command.text());
}

std::string scriptUsage(std::string_view settingsFile, const Command& command) {
  return fmt::format("{}\n\n# or, at the top of {}:\nimport tunebench\ntunebench.attach({})\n",
                     launchCommand(settingsFile, command), printable(command.shortName()), toJsonLine(settingsFile));
}

}  // namespace tb
