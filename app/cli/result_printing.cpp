#include "app/cli/result_printing.h"

#include <set>

#include <fmt/core.h>

#include "app/cli/interruption.h"
#include "app/cli/progress_line.h"
#include "app/cli/study_input.h"
#include "app/cli/terminal.h"
#include "core/document/json.h"
#include "core/report/outline.h"
#include "core/results/result_format.h"
#include "core/tuning/failure_findings.h"
#include "core/tuning/wording.h"

namespace tb::cli {
namespace {

RunResult measureOnce(const Machine& machine, RunRequest request) {
  const Interruption interruption;
  if (!request.leave.stop_possible()) request.leave = interruption.hangUpToken();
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
  const auto notify = [&](const std::string& sentence) { progress.print(sentence); };
  return machine.run(request, {[&](const Progress& now) { progress.show(now); }, announce, notify},
                     interruption.token());
}

void printTable(const TextTable& text, const std::function<Style(std::size_t)>& styleOf = {}) {
  Table table(text.headings);
  for (std::size_t row = 0; row < text.rows.size(); ++row)
    table.addRow(text.rows[row], styleOf ? styleOf(row) : Style::Plain);
  printLine();
  table.print();
}

void printTables(const RunResult& result) {
  const std::vector<const CandidateResult*> rows = bestFirst(result);
  printTable(resultTable(result, rows), [&](std::size_t row) {
    const CandidateResult& one = *rows[row];
    return result.winner == one.name  ? Style::Good
           : one.status != Status::Ok ? Style::Bad
           : one.fellBack()           ? Style::Warning
           : one.wasOnlyScreened()    ? Style::Muted
                                      : Style::Plain;
  });
  if (const TextTable sweep = sweepTable(result); !sweep.rows.empty()) printTable(sweep);
  if (!result.winner) return;
  TextTable facts = factTable(*result.find(*result.winner));
  facts.headings.front() = elided(*result.winner, 40);
  printTable(facts);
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
  printTables(result);
  printFindings(result);
  printLine();
  printLine(result.describe(), Style::Muted);
  printLine("Result, logs and traces: " + folder.string());
}

}  // namespace

RunResult measure(const Machine& machine, RunRequest request) {
  RunResult result = measureOnce(machine, request);
  if (request.resume || result.state == RunResult::State::Running) return result;
  const Finding* obstacle = result.find(result.baseline)->mainFinding();
  if (obstacle == nullptr || obstacle->code != kUntrustedCode || !askForTrust(obstacle->message)) return result;
  request.trusted = true;
  return measureOnce(machine, request);
}

void printResult(const RunResult& result, const fs::path& folder, bool json, const Value::Map& leading) {
  if (!json) return print(result, folder);
  Value::Map entries = toValue(result).entries();
  entries.insert(entries.begin(), {"folder", ResultFolder(folder).path().string()});
  entries.insert(entries.begin(), leading.begin(), leading.end());
  printRaw(toJson(entries));
}

}  // namespace tb::cli
