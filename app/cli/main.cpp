#include <CLI/CLI.hpp>

#include "app/cli/commands/commands.h"
#include "app/cli/help/examples.h"
#include "app/cli/output/terminal.h"
#include "core/base/error.h"
#include "core/base/installation.h"
#include "core/base/unexpected.h"
#include "core/document/json.h"

namespace tb::cli {
namespace {

int reportError(const Error& error, bool json) {
  printRaw(styled("error:", Emphasis::Bad, stderr) + " " + styled(error.what(), Emphasis::Plain, stderr) + "\n",
           stderr);
  if (!error.remedy().empty()) printLine("       " + error.remedy(), Emphasis::Plain, stderr);
  if (json) {
    const Value details = Value::map({{"code", error.code()}, {"message", error.what()}, {"fix", error.remedy()}});
    printRaw(toJson(Value::map({{"ok", false}, {"error", details}})));
  }
  return error.kind() == Error::Kind::Invalid ? 1 : 2;
}

int parseAndRun(int count, char** words) {
  CLI::App app("Find the PyTorch configuration to ship: validate, measure, compare, inspect and export.", "tunebench");
  app.set_version_flag("--version", "tunebench " + std::string(version()));
  CommandLine line(app);
  for (const auto add : kCommands) add(line);
  addExamples(app);
  try {
    line.parse(count, words);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    throw Error(Error::Kind::Usage, "usage", error.what(), "See `tunebench --help`, or --help after a command.");
  }
  const int status = line.runChosen();
  if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return status;
  throw Error(Error::Kind::Invalid, "unwritable_file", "Standard output could not be written.",
              "Check that the disk is not full.");
}

}  // namespace
}  // namespace tb::cli

int main(int count, char** words) {
  using tb::Error;
  char** const ours = std::find(words, words + count, std::string_view("--"));
  const bool json = std::find(words, ours, std::string_view("--json")) != ours;
  try {
    return tb::cli::parseAndRun(count, words);
  } catch (const Error& error) {
    return tb::cli::reportError(error, json);
  } catch (const tb::Cancelled& stop) {
    return tb::cli::reportError({Error::Kind::Invalid, "cancelled", stop.what(), ""}, json);
  } catch (const std::exception& error) {
    return tb::cli::reportError(tb::asError(error), json);
  }
}
