// The commands that read stored results: report and runs.

#include "core/report/report.h"

#include "app/cli/output_file.h"
#include "app/cli/study_input.h"
#include "app/cli/terminal.h"
#include "core/document/json.h"
#include "core/results/history.h"
#include "core/tuning/wording.h"
#include "profiling/host/local_machine.h"

namespace tb::cli {
namespace {

constexpr std::size_t kMostRunsListed = 200;

}  // namespace

int report(const ReportArguments& arguments) {
  const RunResult result = ResultFolder(arguments.input).load();
  const std::string extension = lowered(fs::path(arguments.output).extension().string());
  const bool markdown =
      arguments.format.empty() ? extension == ".md" || extension == ".markdown" : arguments.format != "html";
  const std::string text = markdown ? markdownReport(result) : htmlReport(result);
  if (!arguments.output.empty()) writeOutput(arguments.output, text, arguments);
  if (arguments.json) {
    printRaw(toJson(Value::map({{"ok", true},
                                {"format", markdown ? "markdown" : "html"},
                                {"text", text},
                                {"written", arguments.output.empty() ? Value() : Value(arguments.output)}})));
  } else if (arguments.output.empty()) {
    printRaw(text);
  } else {
    printLine("Wrote " + arguments.output, Style::Plain, stderr);
  }
  return 0;
}

int runs(const ModelArguments& arguments) {
  const Capabilities capabilities = LocalMachine(arguments.python).knownCapabilities();
  const Study study = StudyInput::load(arguments, capabilities, StudyInput::Use::Describing).study;
  Table table({"Started", "Verdict", "Stale because", "Folder"});
  Value::List rows;
  for (const auto& [folder, result] : pastRuns(*study.model, kMostRunsListed)) {
    const Words stale = staleReasons(result, study, capabilities);
    table.addRow({result.startedAt, elided(headline(result).title, 60), join(stale, "; "), folder.string()},
                 stale.empty() ? Style::Plain : Style::Muted);
    rows.push_back(Value::map(
        {{"folder", folder.string()}, {"started_at", result.startedAt}, {"winner", result.winner}, {"stale", stale}}));
  }
  if (arguments.json) {
    printRaw(toJson(Value::map({{"ok", true}, {"runs", rows}})));
  } else if (rows.empty()) {
    printLine("No run of this model is known on this machine.");
  } else {
    table.print();
  }
  return 0;
}

}  // namespace tb::cli
