#include <fmt/core.h>

#include "app/cli/commands/commands.h"
#include "app/cli/commands/shared_options.h"
#include "app/cli/input/model_arguments.h"
#include "app/cli/output/terminal.h"
#include "core/base/error.h"
#include "core/base/files.h"
#include "core/document/json.h"
#include "profiling/host/process/foreground_process.h"

namespace tb::cli {
namespace {

struct SetupArguments : Arguments {
  std::vector<std::string> forPip;
};

void runStep(const Words& command, const char* failure, const char* remedy) {
  ForegroundProcess process(command, {}, true);
  std::optional<Ending> ending;
  while (!ending) ending = process.wait(std::chrono::seconds(1));
  if (ending->signal != 0) throw Cancelled();
  if (ending->exitCode != 0) throw Error(Error::Kind::Invalid, "setup_failed", failure, remedy);
}

int setUp(const SetupArguments& arguments) {
  const fs::path folder = cacheFolder() / "venv";
  const std::string python = (folder / "bin" / "python").string();
  if (!arguments.yes &&
      !confirm(fmt::format("Install PyTorch and transformers into {} (about 6 GB)?", folder.string())))
    throw Error(Error::Kind::Usage, "not_confirmed", "Nothing was installed.", "Answer yes, or pass --yes.");

  if (!isFile(folder / "bin" / "pip")) {
    const bool isNew = !isFolder(folder);
    try {
      runStep({arguments.python.empty() ? "python3" : arguments.python, "-m", "venv", folder.string()},
              "Python could not make an environment.", "Install python3-venv, or name another Python with --python.");
    } catch (const Error&) {
      std::error_code ignored;
      if (isNew) fs::remove_all(folder, ignored);  // or its interpreter would hide the user's own
      throw;
    }
  }
  Words install{python, "-m", "pip", "install", "torch>=2.11", "transformers", "numpy", "PyYAML"};
  install.insert(install.end(), arguments.forPip.begin(), arguments.forPip.end());
  runStep(install, "pip could not install the packages.", "Its own message is above. Run this again to go on.");

  if (arguments.json) {
    printRaw(toJson(Value::map({{"ok", true}, {"python", python}})));
  } else if (!environmentVariable("TUNEBENCH_INSTALLED_FOR").empty()) {
    printLine(fmt::format("To run models there, pass --python {}, or set TUNEBENCH_PYTHON to it.", python));
  } else {
    printLine(fmt::format("Models now run in {}, unless --python or TUNEBENCH_PYTHON names another.", python));
  }
  return 0;
}

}  // namespace

void addSetup(CommandLine& line) {
  const auto [command, arguments] =
      line.add(line.root(), "setup", "Install PyTorch into an environment of tunebench's own", setUp);
  command.add_flag("-y,--yes", arguments.yes, "Do not ask first");
  command.add_option("PIP_ARGUMENTS", arguments.forPip, "After --, further packages, versions or options");
  command.get_option("--python")->description("The interpreter to make it from (default: python3)");
}

}  // namespace tb::cli
