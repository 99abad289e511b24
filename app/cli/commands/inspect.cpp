#include <fmt/core.h>

#include "app/cli/commands/commands.h"
#include "app/cli/commands/shared_options.h"
#include "app/cli/input/interruption.h"
#include "app/cli/input/placement_options.h"
#include "app/cli/input/study_input.h"
#include "app/cli/output/progress_line.h"
#include "app/cli/output/terminal.h"
#include "core/base/units.h"
#include "core/document/json.h"
#include "core/measure/findings/failure_findings.h"
#include "core/measure/findings/loading_findings.h"
#include "core/model/safetensors.h"
#include "core/report/script_outline.h"
#include "core/settings/sections/fine_tuning.h"

namespace tb::cli {
namespace {

ModelInfo load(const Machine& machine, const Study& study, bool trusted) {
  if (study.model->kind == ModelSource::Kind::Weights) return describeWeights(study.model->location);
  try {
    const Interruption interruption;
    ProgressLine progress;
    progress.show({study.model->shortName(), "loading"});
    return machine.inspect(*study.model, study.conditions, trusted, interruption.token());
  } catch (const Error& error) {
    if (trusted || !askToGoOn(error.code(), error.what())) throw;
  }
  return load(machine, study, true);
}

void print(const ModelInfo& info, const Conditions& conditions, int depth) {
  printLine(fmt::format("{} · {}", info.architecture, info.taskText()), Emphasis::Strong);
  if (info.modules.empty()) return printLine("Its modules and weights are compiled in, and cannot be shown.");
  printLine(fmt::format("{} · {} · {}", info.countText(formatExactCount(info.parameterCount)),
                        formatBytes(static_cast<double>(info.parameterBytes)), join(info.dtypes(), ", ")));
  const bool isPartlyTrained = info.trainableParameterCount < info.parameterCount && info.task != "weights";
  if (isPartlyTrained) {
    const double share = static_cast<double>(info.trainableParameterCount) / static_cast<double>(info.parameterCount);
    printLine(fmt::format("{}{} trainable ({:.3g}%)", info.adapter.isNull() ? "" : adapterLabel(info.adapter) + " · ",
                          formatExactCount(info.trainableParameterCount), share * 100));
  }
  for (const Finding& note : noteLoading(info, conditions)) printLine(note.message, Emphasis::Warning);
  for (const std::string& line : describeScript(info.script)) printLine(line);
  printSection(scriptModelTable(info.script));
  printSection(stepPartsTable(info.script));
  printLine();
  Table modules = isPartlyTrained ? Table::withHeadings({"Module", "Type", ">Parameters", ">Share", ">Trainable"})
                                  : Table::withHeadings({"Module", "Type", ">Parameters", ">Share"});
  for (const ModuleInfo& module : info.modules) {
    if (module.depth == 0 || module.depth > depth) continue;
    const double share = static_cast<double>(module.parameterCount) /
                         static_cast<double>(std::max<std::int64_t>(1, info.parameterCount));
    Words row{std::string(static_cast<std::size_t>(module.depth - 1) * 2, ' ') + module.name, module.type,
              formatExactCount(module.parameterCount), fmt::format("{:.1f}%", share * 100)};
    if (isPartlyTrained) row.push_back(formatExactCount(module.trainableParameterCount));
    modules.addRow({row.begin(), row.end()});
  }
  printTable(modules);
  if (info.task == "weights") return;
  printLine();
  if (info.inputs.empty())
    return printLine("No inputs are known. Give them with --inputs or --inputs-file.", Emphasis::Muted);
  Table inputs = Table::withHeadings({"Input", "Shape", "Dtype"});
  for (const InputInfo& input : info.inputs) inputs.addRow({input.name, input.shapeText(), input.dtype});
  printTable(inputs);
  if (info.sampleCount > 1)
    printLine(fmt::format("  The first of {} samples; * marks a size that varies.", info.sampleCount), Emphasis::Muted);
}

int inspect(const ModelArguments& arguments) {
  const auto machine = machineFor(arguments);
  const StudyInput input = StudyInput::load(arguments, machine->knownCapabilities(), StudyInput::Use::Describing);
  const ModelInfo info = load(*machine, input.study, arguments.consents(input.study.isCommand()));
  if (arguments.json) {
    Value::Map entries = info.toValue().entries();
    entries.insert(entries.begin(), {{"ok", true}, {"model", input.study.model->absoluteName()}});
    printRaw(toJson(entries));
  } else {
    print(info, input.study.conditions, arguments.depth);
  }
  return 0;
}

}  // namespace

void addInspect(CommandLine& line) {
  const auto [command, arguments] =
      line.add(line.root(), "inspect", "Show a model's modules, parameters and inputs", inspect);
  addModelOptions(line, command, arguments, "MODEL", "A Hub name, a folder, a .py file, safetensors, or a study");
  command.add_option("--depth", arguments.depth, "Levels of modules to show")
      ->capture_default_str()
      ->check(CLI::NonNegativeNumber);
}

}  // namespace tb::cli
