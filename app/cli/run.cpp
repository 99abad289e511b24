// The commands that measure candidates: run, tune, resume and check.

#include <fmt/core.h>

#include "app/cli/placement_options.h"
#include "app/cli/result_printing.h"
#include "app/cli/study_input.h"
#include "app/cli/terminal.h"
#include "core/base/error.h"
#include "core/base/units.h"
#include "core/tuning/recheck.h"
#include "core/tuning/resumption.h"
#include "core/tuning/submissions.h"
#include "profiling/host/machines.h"

namespace tb::cli {
namespace {

constexpr const char* kResults = "tunebench-results";

fs::path folderFor(const ModelArguments& arguments, const std::string& name) {
  return arguments.output.empty() ? ResultFolder::freshPath(kResults, name) : fs::path(arguments.output);
}

std::optional<double> quantity(const char* option, const std::string& text,
                               std::optional<double> (*parse)(std::string_view), const char* examples) {
  if (text.empty()) return std::nullopt;
  if (const auto value = parse(text)) return value;
  throw Error(Error::Kind::Usage, "usage", fmt::format("{} cannot be {}.", option, text),
              fmt::format("Give a positive number and its unit, such as {}.", examples));
}

Objective objectiveOf(const ModelArguments& arguments) {
  const std::string goal =
      arguments.objective.empty() && arguments.steps ? "total_time" : replaced(arguments.objective, '-', '_');
  Objective objective = Objective::fromValue(Value::map({{"goal", goal}, {"steps", arguments.steps}}));
  if ((objective.goal == Goal::TotalTime) != objective.steps.has_value()) {
    throw Error(Error::Kind::Usage, "usage", "--steps and --objective total-time go together.",
                "Give the number of steps in your job, and no other objective.");
  }
  if (const auto seconds = quantity("--max-latency", arguments.mostLatency, parseSeconds, "20ms or 1.5s"))
    objective.mostLatencyMs = *seconds * 1000;
  if (const auto bytes = quantity("--max-memory", arguments.mostMemory, parseBytes, "24GiB or 500MB"))
    objective.mostMemoryBytes = static_cast<std::int64_t>(*bytes);
  return objective;
}

std::optional<double> budgetOf(const ModelArguments& arguments) {
  return quantity("--budget", arguments.budget, parseSeconds, "90s, 10m or 1h");
}

/// For a run whose job goes on without us.
int printSubmitted(const RunResult& result, const fs::path& folder, bool json) {
  const std::string job = submissionFor(folder).value_or(Submission()).job;
  if (json) printResult(result, folder, true, {{"ok", true}, {"job", job}});
  printLine(fmt::format("Job {} goes on. Pick it up with {}.", job, resumeCommand(folder)), Style::Plain,
            json ? stderr : stdout);
  return 0;
}

int measureAndPrint(const Machine& machine, RunRequest request, const ModelArguments& arguments) {
  if (arguments.detach) {
    std::stop_source atOnce;
    atOnce.request_stop();
    request.leave = atOnce.get_token();
  }
  const RunResult result = measure(machine, request);
  if (result.state == RunResult::State::Running) return printSubmitted(result, request.resultFolder, arguments.json);
  printResult(result, request.resultFolder, arguments.json, {{"ok", result.succeeded()}});
  return result.succeeded() ? 0 : 1;
}

int runStudy(const ModelArguments& arguments, std::optional<SearchRequest> search) {
  const Objective objective = objectiveOf(arguments);
  const auto machine = machineFor(arguments);
  const StudyInput input = StudyInput::load(arguments, machine->knownCapabilities());
  if (search) search->jobText = input.jobText;
  // A search keeps one folder, so that the same command takes it up again.
  const fs::path folder = search && arguments.output.empty() ? ResultFolder::searchPath(kResults, input.name)
                                                             : folderFor(arguments, input.name);
  return measureAndPrint(*machine, {input.text, input.folder, folder, arguments.trustRemoteCode, objective, search},
                         arguments);
}

}  // namespace

int run(const ModelArguments& arguments) {
  return runStudy(arguments, std::nullopt);
}

int tune(const ModelArguments& arguments) {
  const double budget = budgetOf(arguments).value_or(SearchRequest().budgetSeconds);
  return runStudy(arguments, SearchRequest{budget, arguments.exhaustive});
}

int resume(const ModelArguments& arguments) {
  const ResultFolder folder(arguments.input);
  RunRequest request = resumeRequest(folder);
  request.trusted |= arguments.trustRemoteCode;
  if (const auto budget = budgetOf(arguments); budget && request.search) request.search->budgetSeconds = *budget;
  const Placement placement = placementForResuming(folder, placementOf(arguments));
  return measureAndPrint(*makeMachine(placement, terminalForSsh()), request, arguments);
}

int check(const ModelArguments& arguments) {
  const RunResult earlier = ResultFolder(arguments.input).load();
  const std::string choice = choiceIn(earlier, arguments.candidate);
  RunRequest request = recheckRequest(earlier, choice, folderFor(arguments, "check"));
  request.trusted = arguments.trustRemoteCode;
  const RunResult result = measure(*machineFor(arguments), request);
  if (result.state == RunResult::State::Running) throw Cancelled();  // its terminal has closed
  const auto objection = objectionTo(choice, result);
  const Value outcome = Value::map({{"candidate", choice},
                                    {"code", objection ? Value(objection->code) : Value()},
                                    {"message", objection ? Value(objection->message) : Value()}});
  printResult(result, request.resultFolder, arguments.json, {{"ok", !objection}, {"check", outcome}});
  std::FILE* stream = arguments.json ? stderr : stdout;
  printLine({}, Style::Plain, stream);
  printLine(objection ? "Check failed: " + objection->message : fmt::format("Check passed: {} still stands.", choice),
            objection ? Style::Bad : Style::Good, stream);
  if (objection) printLine(objection->fix, Style::Muted, stream);
  return objection ? 1 : 0;
}

}  // namespace tb::cli
