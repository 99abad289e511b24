#include "profiling/host/process/python_module.h"

#include <fmt/core.h>

#include "core/base/error.h"
#include "core/document/json.h"

namespace tb {
namespace {

/// The working folder is taken off the path, so that a file there cannot shadow a module.
constexpr const char* kBootstrap =
    "import sys\n"
    "if sys.version_info < (3, 10): sys.exit('tunebench needs Python 3.10 or later')\n"
    "sys.path[:] = [sys.argv.pop(1)] + list(filter(None, sys.path))\n"
    "from tunebench_runner.{} import main\n"
    "main()";

}  // namespace

Words moduleCommand(const std::string& python, const fs::path& shared, const std::string& module,
                    const Words& arguments) {
  Words command{python, "-u", "-c", fmt::format(kBootstrap, module), (shared / "python").string()};
  command.insert(command.end(), arguments.begin(), arguments.end());
  return command;
}

std::string lastLine(std::string_view text) {
  text = trimmed(text);
  return std::string(text.substr(text.rfind('\n') + 1));
}

Value awaitReply(LineStream& process, const std::string& python, const std::string& module,
                 const std::function<void(const Progress&)>& onProgress, const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    const auto line = process.readLine(std::chrono::milliseconds(50));
    if (!line && process.outputEnded()) {
      throw Error(Error::Kind::Invalid, "runner_died",
                  sentence(fmt::format("{} ended unexpectedly: {}", python, lastLine(process.errorTail()))),
                  kChoosePython);
    }
    const Value message = (line ? parseJson(*line) : std::nullopt).value_or(Value());
    const std::string& event = message["event"].text();
    if (event == "reply") return message["result"];
    if (event == "phase" && onProgress) onProgress({"", message["phase"].text()});
    if (event == "failure") {
      throw Error(Error::Kind::Invalid, module + "_failed", message["message"].text(), message["fix"].text());
    }
  }
  throw Cancelled();
}

}  // namespace tb
