// The commands that measure candidates: run, tune and check.

#include <fmt/core.h>

#include "app/cli/result_printing.h"
#include "app/cli/study_input.h"
#include "app/cli/terminal.h"
#include "core/base/error.h"
#include "core/base/units.h"
#include "core/tuning/recheck.h"
#include "profiling/host/local_machine.h"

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

int runStudy(const ModelArguments& arguments, const std::optional<SearchRequest>& search) {
  const Objective objective = objectiveOf(arguments);
  const LocalMachine machine(arguments.python);
  const StudyInput input = StudyInput::load(arguments, machine.knownCapabilities());
  // A search keeps one folder, so that the same command takes it up again.
  const fs::path folder = search && arguments.output.empty() ? ResultFolder::searchPath(kResults, input.name)
                                                             : folderFor(arguments, input.name);
  const RunResult result =
      measure(machine, {input.text, input.folder, folder, arguments.trustRemoteCode, objective, search});
  printResult(result, folder, arguments.json, {{"ok", result.succeeded()}});
  return result.succeeded() ? 0 : 1;
}

}  // namespace

int run(const ModelArguments& arguments) {
  return runStudy(arguments, std::nullopt);
}

int tune(const ModelArguments& arguments) {
  const auto budget = quantity("--budget", arguments.budget, parseSeconds, "90s, 10m or 1h");
  return runStudy(arguments, SearchRequest{budget.value_or(SearchRequest().budgetSeconds), arguments.exhaustive});
}

int check(const ModelArguments& arguments) {
  const RunResult earlier = ResultFolder(arguments.input).load();
  const std::string choice = choiceIn(earlier, arguments.candidate);
  RunRequest request = recheckRequest(earlier, choice, folderFor(arguments, "check"));
  request.trusted = arguments.trustRemoteCode;
  const RunResult result = measure(LocalMachine(arguments.python), request);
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
