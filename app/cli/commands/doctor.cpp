#include <fmt/core.h>

#include "app/cli/commands/commands.h"
#include "app/cli/commands/shared_options.h"
#include "app/cli/input/interruption.h"
#include "app/cli/input/model_arguments.h"
#include "app/cli/input/placement_options.h"
#include "app/cli/output/progress_line.h"
#include "app/cli/output/terminal.h"
#include "core/base/installation.h"
#include "core/document/json.h"
#include "core/machines/checklist.h"

namespace tb::cli {
namespace {

struct DoctorArguments : Arguments {
  bool selfTest = false;
  std::string output;
};

void addSelfTest(std::vector<Check>& checks, const ServerMachine& machine, const fs::path& folder,
                 const std::stop_token& stop) {
  ProgressLine progress;
  const auto show = [&](const Progress& now) { progress.show({"self-test", now.phase, 0, 0, now.detail}); };
  const Value report = machine.runModule({"self_test.main", {"--events"}, show, nullptr, folder}, stop);
  for (const Value& row : report["checks"].items()) {
    const std::string& status = row["status"].text();
    using enum Check::State;
    checks.push_back({row["name"].text(),
                      status == "ok"        ? Ok
                      : status == "missing" ? Missing
                                            : Broken,
                      row["detail"].text(), row["fix"].text()});
  }
}

int doctor(const DoctorArguments& arguments) {
  const Interruption interruption;
  const auto machine = machineFor(arguments);
  std::vector<Check> checks;
  try {
    checks = machine->checks(machine->probe(interruption.token()), interruption.token());
  } catch (const Error& error) {
    checks = checklist(error);
  }
  const auto isBroken = [](const Check& check) { return check.state == Check::State::Broken; };
  if (arguments.selfTest && std::none_of(checks.begin(), checks.end(), isBroken)) {
    const fs::path folder = arguments.output.empty() ? ResultFolder::freshPath("tunebench-results", "self-test")
                                                     : fs::path(arguments.output);
    makeFolder(folder);
    try {
      addSelfTest(checks, *machine, folder, interruption.token());
    } catch (const Error& error) {
      checks.push_back({"Self-test", Check::State::Broken, error.what(),
                        fmt::format("What it had found by then is in {}.", (folder / "report.json").string())});
    }
  }
  const bool ok = std::none_of(checks.begin(), checks.end(), isBroken);
  std::size_t width = 0;
  for (const Check& check : checks) width = std::max(width, check.name.size() + 1);

  struct Look {
    const char* word;
    const char* mark;
    Emphasis style;
  };
  constexpr Look kLooks[] = {
      {"ok", "✓", Emphasis::Good}, {"missing", "–", Emphasis::Warning}, {"broken", "✕", Emphasis::Bad}};
  Value::List rows;
  for (const Check& check : checks) {
    const Look& look = kLooks[static_cast<int>(check.state)];
    rows.push_back(Value::map({{"name", check.name},
                               {"status", look.word},
                               {"detail", check.detail},
                               {"fix", check.remedy.empty() ? Value() : Value(check.remedy)}}));
    if (arguments.json) continue;
    printRaw(fmt::format("{} {:{}} {}\n", styled(look.mark, look.style), check.name, width, printable(check.detail)));
    if (!check.remedy.empty()) printLine(std::string(width + 3, ' ') + check.remedy, Emphasis::Muted);
  }
  if (arguments.json) printRaw(toJson(Value::map({{"ok", ok}, {"tunebench_version", version()}, {"checks", rows}})));
  return ok ? 0 : 1;
}

}  // namespace

void addDoctor(CommandLine& line) {
  const auto [command, arguments] =
      line.add(line.root(), "doctor", "Say what works on this machine, and the remedy for what does not", doctor);
  auto* selfTest =
      command.add_flag("--self-test", arguments.selfTest, "Run test workloads through both runners and the collector");
  command
      .add_option("--out", arguments.output, "Where the self-test keeps its traces (default: in ./tunebench-results)")
      ->type_name("DIR")
      ->needs(selfTest);
  addPlacementOptions(command, arguments);
}

}  // namespace tb::cli
