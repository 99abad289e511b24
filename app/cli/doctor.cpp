#include <fmt/core.h>

#include "app/cli/interruption.h"
#include "app/cli/measuring_commands.h"
#include "app/cli/terminal.h"
#include "core/base/installation.h"
#include "core/document/json.h"
#include "core/tuning/checklist.h"
#include "profiling/host/local_machine.h"

namespace tb::cli {

int doctor(const Arguments& arguments) {
  const Interruption interruption;
  const LocalMachine machine(arguments.python);
  std::vector<Check> checks;
  try {
    checks = checklist(machine.python(), machine.probe(interruption.token()));
  } catch (const Error& error) {
    checks = checklist(error);
  }
  const bool ok = std::none_of(checks.begin(), checks.end(),
                               [](const Check& check) { return check.state == Check::State::Broken; });

  struct Look {
    const char* word;
    const char* mark;
    Style style;
  };
  constexpr Look kLooks[] = {{"ok", "✓", Style::Good}, {"missing", "–", Style::Warning}, {"broken", "✕", Style::Bad}};
  Value::List rows;
  for (const Check& check : checks) {
    const Look& look = kLooks[static_cast<int>(check.state)];
    rows.push_back(Value::map({{"name", check.name},
                               {"status", look.word},
                               {"detail", check.detail},
                               {"fix", check.remedy.empty() ? Value() : Value(check.remedy)}}));
    if (arguments.json) continue;
    printRaw(fmt::format("{} {:13} {}\n", styled(look.mark, look.style), check.name, printable(check.detail)));
    if (!check.remedy.empty()) printLine(std::string(16, ' ') + check.remedy, Style::Muted);
  }
  if (arguments.json) printRaw(toJson(Value::map({{"ok", ok}, {"tunebench_version", version()}, {"checks", rows}})));
  return ok ? 0 : 1;
}

}  // namespace tb::cli
