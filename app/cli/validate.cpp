#include <fmt/core.h>

#include "app/cli/config_commands.h"
#include "app/cli/terminal.h"
#include "core/base/error.h"
#include "core/document/json.h"
#include "core/document/text_file.h"
#include "core/settings/reference.h"
#include "core/targets/target.h"
#include "profiling/host/local_machine.h"

namespace tb::cli {

int validate(const ConfigArguments& arguments) {
  const Target& target = findTarget(arguments.target);
  std::string text;
  Validation validation;
  try {
    text = TextFile::read(arguments.input).text;
    validation = target.validate(text, fs::absolute(arguments.input).parent_path(),
                                 LocalMachine(arguments.python).knownCapabilities());
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::Invalid) throw;
    validation = {
        "settings", {{.code = error.code(), .message = fmt::format("{} {}", error.what(), error.remedy())}}, {}};
  }
  const Diagnostics& diagnostics = validation.diagnostics;
  const bool ok = arguments.strict ? diagnostics.empty() : !hasErrors(diagnostics);

  if (arguments.json) {
    Value::List rows;
    for (const Diagnostic& diagnostic : diagnostics) rows.push_back(toValue(diagnostic));
    printRaw(toJson(Value::map({{"ok", ok},
                                {"target", target.name},
                                {"kind", validation.kind},
                                {"diagnostics", rows},
                                {"normalized", validation.normalized}})));
    return ok ? 0 : 1;
  }
  printDiagnostics(diagnostics, arguments.input, text, stdout);
  const auto errors = static_cast<std::size_t>(std::count_if(
      diagnostics.begin(), diagnostics.end(), [](const Diagnostic& one) { return one.severity == Severity::Error; }));
  printLine(diagnostics.empty()
                ? fmt::format("{} is valid.", arguments.input)
                : fmt::format("{}, {}.", counted(errors, "error"), counted(diagnostics.size() - errors, "warning")),
            ok ? Style::Good : Style::Bad);
  return ok ? 0 : 1;
}

int settings(const ConfigArguments& arguments) {
  printRaw(arguments.json ? toJson(Value::map({{"ok", true}, {"markdown", settingsReference()}}))
                          : settingsReference());
  return 0;
}

}  // namespace tb::cli
