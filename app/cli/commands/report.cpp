// The commands that read stored results: report and runs.

#include "core/report/report.h"

#include "app/cli/commands/commands.h"
#include "app/cli/commands/shared_options.h"
#include "app/cli/input/study_input.h"
#include "app/cli/output/output_file.h"
#include "app/cli/output/terminal.h"
#include "core/document/json.h"
#include "core/measure/verdict/wording.h"
#include "core/results/history.h"
#include "profiling/host/local/local_machine.h"

namespace tb::cli {
namespace {

struct ReportArguments : Arguments {
  std::string output;
  std::string format;
};

constexpr std::size_t kMaxRunsListed = 200;

int report(const ReportArguments& arguments) {
  const ResultFolder folder(arguments.input);
  const RunResult result = folder.load();
  const std::string extension = lowered(fs::path(arguments.output).extension().string());
  const bool markdown =
      arguments.format.empty() ? extension == ".md" || extension == ".markdown" : arguments.format != "html";
  const std::string text = markdown ? markdownReport(result) : htmlReport(result, &folder);
  if (!arguments.output.empty()) writeOutput(arguments.output, text, arguments);
  if (arguments.json) {
    printRaw(toJson(Value::map({{"ok", true},
                                {"format", markdown ? "markdown" : "html"},
                                {"text", text},
                                {"written", arguments.output.empty() ? Value() : Value(arguments.output)}})));
  } else if (arguments.output.empty()) {
    printRaw(text);
  } else {
    printLine("Wrote " + arguments.output, Emphasis::Plain, stderr);
  }
  return 0;
}

int runs(const ModelArguments& arguments) {
  const Capabilities capabilities = LocalMachine(arguments.python).knownCapabilities();
  const Study study = StudyInput::load(arguments, capabilities, StudyInput::Use::Listing).study;
  Table table = Table::withHeadings({"Started", "Verdict", "Stale because", "Folder"});
  Value::List rows;
  for (const auto& [folder, result] : pastRuns(*study.model, kMaxRunsListed)) {
    const Words stale = staleReasons(result, study, capabilities);
    table.addRow({result.startedAt, elided(headline(result).title, 60), join(stale, "; "), folder.string()},
                 stale.empty() ? Emphasis::Plain : Emphasis::Muted);
    rows.push_back(Value::map(
        {{"folder", folder.string()}, {"started_at", result.startedAt}, {"winner", result.winner}, {"stale", stale}}));
  }
  if (arguments.json) {
    printRaw(toJson(Value::map({{"ok", true}, {"runs", rows}})));
  } else if (rows.empty()) {
    printLine("No run of this model is known on this machine.");
  } else {
    printTable(table);
  }
  return 0;
}

}  // namespace

void addRuns(CommandLine& line) {
  const auto [command, arguments] =
      line.add(line.root(), "runs", "List a model's past runs, and say which are stale", runs);
  command.add_option("STUDY|MODEL", arguments.input)->required();
}

void addReport(CommandLine& line) {
  const auto [command, arguments] =
      line.add(line.root(), "report", "Write a result as one HTML page, or as Markdown", report);
  command.add_option("RESULT", arguments.input, "A result folder, or its result.json")->required();
  command.add_option("-o,--output", arguments.output, "Default: standard output")->type_name("FILE");
  command.add_flag("-y,--yes", arguments.yes, "Replace that file, whatever it holds");
  command.add_option("--format", arguments.format, "Default: by the file's name, or else html")
      ->check(CLI::IsMember({"html", "markdown", "md"}));
}

}  // namespace tb::cli
