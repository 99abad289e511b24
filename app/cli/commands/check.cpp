#include <fmt/core.h>

#include "app/cli/commands/commands.h"
#include "app/cli/commands/shared_options.h"
#include "app/cli/input/placement_options.h"
#include "app/cli/input/study_input.h"
#include "app/cli/output/result_printing.h"
#include "app/cli/output/terminal.h"
#include "core/base/error.h"
#include "core/base/units.h"
#include "core/results/relocation.h"
#include "core/workflows/recheck.h"

namespace tb::cli {
namespace {

std::optional<double> growthOf(const char* option, const std::string& text) {
  if (text.empty()) return std::nullopt;
  char* end = nullptr;
  const double number = std::strtod(text.c_str(), &end);
  const std::string_view unit = trimmed(end);
  // A bare 2 could be a percentage or a factor.
  const double share = unit == "%" ? number / 100 : unit == "x" ? number - 1 : unit.empty() && number < 1 ? number : -1;
  if (end != text.c_str() && share >= 0 && share < 1e6) return share;
  throw Error(Error::Kind::Usage, "usage", fmt::format("{} cannot be {}.", option, text),
              "Give a percentage, such as 10%, or a factor, such as 1.1x.");
}

void printChanges(const std::array<Change, 3>& changes, const std::string& choice) {
  const std::pair<const char*, std::string (*)(double)> looks[] = {
      {"Step", [](double ms) { return formatMilliseconds(ms); }},
      {"Speed-up", [](double ratio) { return formatRatio(ratio) + "×"; }},
      {"Peak memory", [](double bytes) { return formatBytes(bytes); }}};
  Table table = Table::withHeadings({elided(choice, 40), ">Stored", ">Now", ">Change"});
  for (std::size_t row = 0; row < changes.size(); ++row) {
    const auto& [key, stored, now] = changes.at(row);
    const std::string dash(kNotMeasured);
    table.addRow({looks[row].first, stored ? looks[row].second(*stored) : dash, now ? looks[row].second(*now) : dash,
                  stored > 0 && now ? fmt::format("{:+.0f}%", (*now / *stored - 1) * 100) : dash});
  }
  printSection(table);
}

int check(const ModelArguments& arguments) {
  const RegressionLimits allowed{arguments.acceptUnchecked, growthOf("--max-slowdown", arguments.mostSlowdown),
                                 growthOf("--max-memory-growth", arguments.mostMemoryGrowth)};
  const ResultFolder folder(arguments.input);
  const RunResult stored = folder.load();
  const std::string choice = choiceIn(stored, arguments.candidate);
  const RunResult moved = withRebasedPaths(stored, folder);
  requireConsent(untrustedCodeIn(stored, moved, folder), arguments.trustRemoteCode);
  printLine("Measuring " + moved.model, Emphasis::Muted, stderr);
  RunRequest request = recheckRequest(moved, choice, resultFolderFor(arguments.output, "check"), allowed);
  request.trusted = arguments.consents(moved.isCommand());
  const RunResult result = measure(*machineFor(arguments), request);
  if (result.state == RunResult::State::Running) throw Cancelled();  // detached from its Slurm job by a hang-up

  const auto objection = objectionTo(choice, stored, result, allowed);
  const auto changes = changesOf(choice, stored, result);
  const bool sameDevice = isSameKindOfDevice(stored, result);
  Value figures = Value::map({{"same_device", sameDevice}});
  for (const auto& [key, then, now] : changes) figures.set(key, Value::map({{"stored", then}, {"now", now}}));
  const Value outcome = Value::map({{"candidate", choice},
                                    {"code", objection ? Value(objection->code) : Value()},
                                    {"message", objection ? Value(objection->message) : Value()}});
  printResult(result, request.resultFolder, arguments.json,
              {{"ok", !objection}, {"check", outcome}, {"changes", figures}});
  if (!arguments.json) printChanges(changes, choice);
  std::FILE* stream = arguments.json ? stderr : stdout;
  printLine({}, Emphasis::Plain, stream);
  if (!sameDevice) {
    printLine(fmt::format("The stored figures are from another device ({}), so no limit is set on the change.",
                          stored.describe()),
              Emphasis::Warning, stream);
  }
  printLine(objection ? "Check failed: " + objection->message
                      : fmt::format("Check passed: {} is still a valid choice.", choice),
            objection ? Emphasis::Bad : Emphasis::Good, stream);
  if (objection) printLine(objection->fix, Emphasis::Muted, stream);
  return objection ? 1 : 0;
}

}  // namespace

void addCheck(CommandLine& line) {
  const auto [command, arguments] =
      line.add(line.root(), "check", "Measure a result's winner again, and fail if it no longer wins", check);
  command.add_option("RESULT", arguments.input, "A result folder, or its result.json")->required();
  command.add_option("--candidate", arguments.candidate, "Default: the winner")->type_name("NAME");
  command.add_option("--max-slowdown", arguments.mostSlowdown, "Fail if step time grew by more than this, such as 10%")
      ->type_name("SHARE");
  command.add_option("--max-memory-growth", arguments.mostMemoryGrowth, "Fail if peak memory grew by more than this")
      ->type_name("SHARE");
  command.add_flag("--accept-unchecked", arguments.acceptUnchecked, "Pass a candidate even if it could not be checked");
  command.add_option("--out", arguments.output, "The new result's folder (default: in ./tunebench-results)")
      ->type_name("DIR");
  addTrustOption(command, arguments);
  addMachineOptions(command, arguments);
}

}  // namespace tb::cli
