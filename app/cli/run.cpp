#include <set>

#include <fmt/core.h>

#include "app/cli/interruption.h"
#include "app/cli/progress_line.h"
#include "app/cli/study_input.h"
#include "app/cli/terminal.h"
#include "core/document/json.h"
#include "core/results/result_format.h"
#include "core/tuning/failure_findings.h"
#include "core/tuning/wording.h"
#include "profiling/host/local_machine.h"

namespace tb::cli {
namespace {

RunResult measure(const Machine& machine, const RunRequest& request) {
  const Interruption interruption;
  ProgressLine progress;
  std::set<std::string> announced;
  const auto announce = [&](const RunResult& result) {
    for (const CandidateResult& candidate : result.candidates) {
      if (candidate.status == Status::Pending || !announced.insert(candidate.name).second) continue;
      const bool timed = candidate.medianMs.has_value();
      progress.print(candidate.name + ": " +
                     (timed ? formatMilliseconds(*candidate.medianMs) : outcomeText(result, candidate)));
    }
  };
  return machine.run(request, {[&](const Progress& now) { progress.show(now); }, announce}, interruption.token());
}

void printTable(const RunResult& result) {
  const ResultCells cells(result);
  Words headings{"Candidate", "Outcome",    ">Median",      ">Speed-up", ">95% interval",
                 ">Compile",  ">Repaid in", ">Peak memory", ">Tracing",  "Outputs"};
  if (cells.hasEnergy()) headings.emplace_back(">Energy");
  Table table(headings);
  for (const CandidateResult& one : result.candidates) {
    const Style style = result.winner == one.name  ? Style::Good
                        : one.status != Status::Ok ? Style::Bad
                        : one.fellBack()           ? Style::Warning
                                                   : Style::Plain;
    Words row{elided(one.name, 40),
              outcomeText(result, one),
              cells.median(one),
              speedupText(one),
              intervalText(one),
              ResultCells::compileTime(one),
              ResultCells::stepsToRepay(one),
              cells.memory(one),
              ResultCells::traceOverhead(one),
              ResultCells::outputs(one)};
    if (cells.hasEnergy()) row.push_back(cells.energy(one));
    table.addRow(row, style);
  }
  table.print();
}

void printFindings(const RunResult& result) {
  for (const CandidateResult& candidate : result.candidates) {
    if (!candidate.findings.empty()) printLine();
    for (const Finding& finding : candidate.findings) {
      const Style style = finding.weight == Finding::Weight::Failure    ? Style::Bad
                          : finding.weight == Finding::Weight::Fallback ? Style::Warning
                                                                        : Style::Strong;
      printRaw(fmt::format("{} {}\n", styled(candidate.name + ":", style), printable(finding.messageWithPlace())));
      if (!finding.fix.empty()) printLine("  " + finding.fix, Style::Muted);
    }
  }
}

void print(const RunResult& result, const fs::path& folder) {
  const Headline verdict = headline(result);
  printLine();
  printLine(verdict.title, result.succeeded() ? Style::Good : Style::Bad);
  if (result.succeeded() || result.state == RunResult::State::Stopped) {  // otherwise the findings say it
    printLine(verdict.detail);
    for (const std::string& note : verdict.notes) printLine(note);
  }
  printLine();
  printTable(result);
  printFindings(result);
  printLine();
  printLine(result.describe(), Style::Muted);
  printLine("Result, logs and traces: " + folder.string());
}

}  // namespace

int run(const ModelArguments& arguments) {
  const LocalMachine machine(arguments.python);
  const StudyInput input = StudyInput::load(arguments, machine.knownCapabilities());
  const fs::path folder =
      arguments.output.empty() ? ResultFolder::freshPath("tunebench-results", input.name) : fs::path(arguments.output);
  RunRequest request{input.text, input.folder, folder, arguments.trustRemoteCode};
  RunResult result = measure(machine, request);
  const Finding* obstacle = result.find(result.baseline)->mainFinding();
  if (obstacle != nullptr && obstacle->code == kUntrustedCode && askForTrust(obstacle->message)) {
    request.trusted = true;
    result = measure(machine, request);
  }

  if (arguments.json) {
    Value::Map entries = toValue(result).entries();
    entries.insert(entries.begin(), {{"ok", result.succeeded()}, {"folder", ResultFolder(folder).path().string()}});
    printRaw(toJson(entries));
  } else {
    print(result, folder);
  }
  return result.succeeded() ? 0 : 1;
}

}  // namespace tb::cli
