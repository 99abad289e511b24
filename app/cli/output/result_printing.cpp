#include "app/cli/output/result_printing.h"

#include <set>

#include <fmt/core.h>

#include "app/cli/input/interruption.h"
#include "app/cli/input/job_input.h"
#include "app/cli/input/study_input.h"
#include "app/cli/output/progress_line.h"
#include "app/cli/output/terminal.h"
#include "core/document/json.h"
#include "core/measure/findings/failure_findings.h"
#include "core/measure/verdict/eligibility.h"
#include "core/measure/verdict/wording.h"
#include "core/report/outline.h"
#include "core/report/script_outline.h"
#include "core/results/result_format.h"
#include "core/workflows/script_usage.h"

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

void printTables(const RunResult& result) {
  printSection(resultTable(result));
  printSection(sweepTable(result));
  if (const Unmodelled unmodelled = unmodelledIn(result.conditions); !unmodelled.empty()) {
    printLine();
    printUnmodelled(unmodelled, stdout);
  }
  printSection(stepPartsTable(result));
  printSection(scriptModelTable(result.script));
  for (const std::string& line : describeScript(result.script)) printLine("  " + line, Emphasis::Muted);
  if (!result.winner) return;
  Table facts = factTable(*result.find(*result.winner), result.conditions);
  facts.columns.front().heading = elided(*result.winner, 40);
  printSection(facts);
}

void printFindings(const RunResult& result) {
  for (const CandidateResult& candidate : result.candidates) {
    if (!candidate.findings.empty()) printLine();
    for (const Finding& finding : candidate.findings) {
      const Emphasis style = finding.weight == Finding::Weight::Failure    ? Emphasis::Bad
                             : finding.weight == Finding::Weight::Fallback ? Emphasis::Warning
                                                                           : Emphasis::Strong;
      printRaw(fmt::format("{} {}\n", styled(candidate.name + ":", style), printable(finding.messageWithPlace())));
      if (!finding.fix.empty()) printLine("  " + finding.fix, Emphasis::Muted);
    }
  }
}

void print(const RunResult& result, const fs::path& folder) {
  const Headline verdict = headline(result);
  printLine();
  printLine(verdict.title, !result.succeeded()           ? Emphasis::Bad
                           : result.openQuestion.empty() ? Emphasis::Good
                                                         : Emphasis::Warning);
  if (result.succeeded() || result.state == RunResult::State::Stopped) {  // otherwise the findings say it
    printLine(verdict.detail);
    for (const std::string& note : verdict.notes) printLine(note);
  }
  printTables(result);
  printFindings(result);
  printLine();
  printLine(result.describe(), Emphasis::Muted);
  printLine("Result, logs and traces: " + folder.string());
  if (result.isCommand() && result.winner && result.winner != result.baseline)
    printLine("Run the job with the winner: " + launchCommand(folder.string(), Command::parse(result.model, "/")));
}

}  // namespace

RunResult measure(const Machine& machine, RunRequest request) {
  RunResult result = measureOnce(machine, request);
  if (request.resume || result.state == RunResult::State::Running) return result;
  const Finding* obstacle = result.find(result.baseline)->mainFinding();
  if (obstacle == nullptr || !askToGoOn(obstacle->code, obstacle->message)) return result;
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
