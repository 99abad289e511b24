#include <fmt/core.h>

#include "app/cli/interruption.h"
#include "app/cli/placement_options.h"
#include "app/cli/progress_line.h"
#include "app/cli/study_input.h"
#include "app/cli/terminal.h"
#include "core/base/units.h"
#include "core/document/json.h"
#include "core/model/safetensors.h"
#include "core/tuning/failure_findings.h"
#include "core/tuning/loading_findings.h"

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
    if (trusted || error.code() != kUntrustedCode || !askForTrust(error.what())) throw;
  }
  return load(machine, study, true);
}

void print(const ModelInfo& info, const Conditions& conditions, int depth) {
  printLine(fmt::format("{} · {}", info.architecture, info.taskText()), Style::Strong);
  if (info.modules.empty()) return printLine("Its modules and weights are compiled in, and cannot be shown.");
  printLine(fmt::format("{} parameters · {} · {}", formatExactCount(info.parameterCount),
                        formatBytes(static_cast<double>(info.parameterBytes)), join(info.dtypes(), ", ")));
  for (const Finding& note : noteLoading(info, conditions)) printLine(note.message, Style::Warning);
  printLine();
  Table modules({"Module", "Type", ">Parameters", ">Share"});
  for (const ModuleInfo& module : info.modules) {
    if (module.depth == 0 || module.depth > depth) continue;
    const double share = static_cast<double>(module.parameterCount) /
                         static_cast<double>(std::max<std::int64_t>(1, info.parameterCount));
    modules.addRow({std::string(static_cast<std::size_t>(module.depth - 1) * 2, ' ') + module.name, module.type,
                    formatExactCount(module.parameterCount), fmt::format("{:.1f}%", share * 100)});
  }
  modules.print();
  if (info.task == "weights") return;
  printLine();
  if (info.inputs.empty())
    return printLine("No inputs are known. Give them with --inputs or --inputs-file.", Style::Muted);
  Table inputs({"Input", "Shape", "Dtype"});
  for (const InputInfo& input : info.inputs) inputs.addRow({input.name, input.shapeText(), input.dtype});
  inputs.print();
  if (info.sampleCount > 1)
    printLine(fmt::format("  The first of {} samples; * marks a size that varies.", info.sampleCount), Style::Muted);
}

}  // namespace

int inspect(const ModelArguments& arguments) {
  const auto machine = machineFor(arguments);
  const StudyInput input = StudyInput::load(arguments, machine->knownCapabilities(), StudyInput::Use::Describing);
  const ModelInfo info = load(*machine, input.study, arguments.trustRemoteCode);
  if (arguments.json) {
    Value::Map entries = info.toValue().entries();
    entries.insert(entries.begin(), {{"ok", true}, {"model", input.study.model->absoluteName()}});
    printRaw(toJson(entries));
  } else {
    print(info, input.study.conditions, arguments.depth);
  }
  return 0;
}

}  // namespace tb::cli
