#include "app/cli/open_window.h"

#include <fmt/core.h>
#include <unistd.h>

#include "core/base/error.h"
#include "core/base/files.h"
#include "core/base/installation.h"
#include "core/base/text.h"

namespace tb::cli {

int openWindow(const Arguments& arguments, const Words& commands) {
  if (const auto meant = closest(arguments.input, commands); meant && !fs::exists(arguments.input)) {
    throw Error(Error::Kind::Usage, "usage", fmt::format("{} is not a command or a file.", arguments.input),
                fmt::format("Did you mean `tunebench {}`?", *meant));
  }
  const char* useCommands = "In a terminal, use `tunebench run`, or another command from `tunebench --help`.";
  if (arguments.json) throw Error(Error::Kind::Usage, "usage", "--json needs a command.", useCommands);
  if ((environmentVariable("DISPLAY") + environmentVariable("WAYLAND_DISPLAY") + environmentVariable("QT_QPA_PLATFORM"))
          .empty()) {
    throw Error(Error::Kind::Usage, "no_display", "There is no display to open the window on.", useCommands);
  }
  Words words{(programFolder() / "tunebench-gui").string()};
  if (!arguments.python.empty()) words.push_back("--python=" + arguments.python);
  if (!arguments.input.empty()) words.insert(words.end(), {"--", arguments.input});
  std::vector<char*> pointers;
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  ::execv(pointers.front(), pointers.data());
  throw Error(Error::Kind::Usage, "no_window", "This installation has no window.",
              std::string("With pip, it is the extra `gui`: install the tunebench_gui wheel. ") + useCommands);
}

}  // namespace tb::cli
