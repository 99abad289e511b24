// The commands that measure candidates: run, tune and resume.

#include <fmt/core.h>

#include "app/cli/commands/commands.h"
#include "app/cli/commands/shared_options.h"
#include "app/cli/input/placement_options.h"
#include "app/cli/input/study_input.h"
#include "app/cli/output/result_printing.h"
#include "app/cli/output/terminal.h"
#include "core/base/error.h"
#include "core/base/units.h"
#include "core/machines/submissions.h"
#include "core/results/relocation.h"
#include "core/workflows/resumption.h"
#include "profiling/host/local/local_machine.h"
#include "profiling/host/machines.h"

namespace tb::cli {
namespace {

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
  if (const auto seconds = quantity("--max-first-token", arguments.mostFirstToken, parseSeconds, "200ms or 1.5s"))
    objective.mostFirstTokenMs = *seconds * 1000;
  if (const auto seconds = quantity("--max-token", arguments.mostToken, parseSeconds, "20ms"))
    objective.mostTokenMs = *seconds * 1000;
  if (const auto bytes = quantity("--max-memory", arguments.mostMemory, parseBytes, "24GiB or 500MB"))
    objective.mostMemoryBytes = static_cast<std::int64_t>(*bytes);
  return objective;
}

std::optional<double> budgetOf(const ModelArguments& arguments) {
  return quantity("--budget", arguments.budget, parseSeconds, "90s, 10m or 1h");
}

/// Tells the user how to pick up a detached Slurm job.
int printSubmitted(const RunResult& result, const fs::path& folder, bool json) {
  const std::string job = submissionFor(folder).value_or(Submission()).job;
  if (json) printResult(result, folder, true, {{"ok", true}, {"job", job}});
  printLine(fmt::format("Job {} goes on. Pick it up with {}.", job, resumeCommand(folder)), Emphasis::Plain,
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
  const StudyInput input = StudyInput::load(arguments, machineFor(arguments)->knownCapabilities());
  if (objective.needsGeneration() && !input.study.isCommand() && !input.study.conditions.generating()) {
    throw Error(Error::Kind::Usage, "usage", "The objective is about tokens, and the task is not generation.",
                "Pass --task generation.");
  }
  Placement placement = placementOf(arguments);
  if (placement.slurm && placement.host.empty())
    placement.python = LocalMachine(placement.python).pythonFor(*input.study.model);
  const auto machine = makeMachine(placement, terminalForSsh());
  if (search) search->jobText = input.jobText;
  // A search always uses the same folder, so that repeating the command resumes it.
  const fs::path folder = search && search->repair.empty() && arguments.output.empty()
                              ? ResultFolder::searchPath(kResults, input.name)
                              : resultFolderFor(arguments.output, input.name);
  return measureAndPrint(
      *machine, {input.text, input.folder, folder, arguments.consents(input.study.isCommand()), objective, search},
      arguments);
}

int run(const ModelArguments& arguments) {
  return runStudy(arguments, std::nullopt);
}

int tune(const ModelArguments& arguments) {
  const double budget = budgetOf(arguments).value_or(SearchRequest().budgetSeconds);
  return runStudy(
      arguments,
      SearchRequest{.budgetSeconds = budget, .exhaustive = arguments.exhaustive, .repair = arguments.repair});
}

int resume(const ModelArguments& arguments) {
  const ResultFolder folder(arguments.input);
  RunRequest request = resumeRequest(folder);
  // A submission records the user's own consent, unless the folder's study, which may have changed, is read again.
  const auto submission = submissionFor(folder.path());
  if (!submission || (!submission->awaited && folder.load().isCommand()))
    requireConsent(untrustedCodeIn(folder, request.studyText), arguments.trustRemoteCode);
  request.trusted |=
      arguments.consents(readStudy(request.studyText, folder.path(), Capabilities::builtIn()).isCommand());
  if (const auto budget = budgetOf(arguments); budget && request.search) request.search->budgetSeconds = *budget;
  const Placement placement = placementForResuming(folder, placementOf(arguments));
  return measureAndPrint(*makeMachine(placement, terminalForSsh()), request, arguments);
}

}  // namespace

void addRun(CommandLine& line) {
  const auto [command, arguments] = line.add(line.root(), "run", "Measure and compare the candidates", run);
  addModelOptions(line, command, arguments, "STUDY|MODEL", "A study, or a model to try the default candidates on");
  addRunOptions(command, arguments);
}

void addTune(CommandLine& line) {
  const auto [command, arguments] =
      line.add(line.root(), "tune", "Search for the best settings; run it again to resume", tune);
  addModelOptions(line, command, arguments, "STUDY|MODEL", "A model, or a study whose candidates are tried first");
  command.add_option("--budget", arguments.budget, "About how long to search (default: 10m)")->type_name("TIME");
  command.add_flag("--exhaustive", arguments.exhaustive, "Try every combination that the budget allows");
  command.add_option("--repair", arguments.repair, "Only find the modules to leave out of this failed candidate")
      ->type_name("NAME")
      ->excludes("--exhaustive");
  addRunOptions(command, arguments);
}

void addResume(CommandLine& line) {
  const auto [command, arguments] =
      line.add(line.root(), "resume", "Pick up a submitted run, or finish one that was stopped", resume);
  command.add_option("RESULT", arguments.input, "A result folder")->required();
  command.add_option("--budget", arguments.budget, "About how much longer a stopped search may take")
      ->type_name("TIME");
  addTrustOption(command, arguments);
  addMachineOptions(command, arguments);
  addDetachOption(command, arguments);
}

}  // namespace tb::cli
