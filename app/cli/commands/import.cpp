#include <fmt/core.h>

#include "app/cli/commands/commands.h"
#include "app/cli/commands/shared_options.h"
#include "app/cli/input/job_input.h"
#include "app/cli/output/terminal.h"
#include "core/base/error.h"
#include "core/document/json.h"
#include "core/targets/job_study.h"
#include "profiling/host/local/local_machine.h"

namespace tb::cli {
namespace {

int importJob(const ConfigArguments& arguments) {
  const Target* named = chosenTarget(arguments);
  const std::string text = TextFile::read(arguments.input).text;
  const Target& target = named != nullptr ? *named : detectTarget(text);
  const Capabilities capabilities = LocalMachine(arguments.python).knownCapabilities();
  const JobContext context = contextOf(arguments, target, capabilities, arguments.input);
  const JobFile file = readJob(text, &target, context);
  printDiagnostics(file.reading.diagnostics, arguments.input, text, stderr);
  if (file.reading.kind == "study")
    throw Error(Error::Kind::Usage, "usage", fmt::format("{} is a study already.", arguments.input),
                "Run it, or open it.");
  requireValid(file, arguments.input);

  // The study may be kept in another folder than the job.
  const bool given = !arguments.model.empty();
  std::string model = given ? arguments.model : file.reading.model;
  if (given || isFile(context.folder / model / "config.json") ||
      isFile(context.folder / model / "adapter_config.json")) {
    const fs::path home = arguments.output.empty() ? fs::current_path() : fs::absolute(arguments.output).parent_path();
    model = ModelSource::resolve(model, given ? fs::current_path() : context.folder).nameFrom(home);
  } else {
    model.clear();
  }
  const std::string yaml = studyTextFor(file, model);
  const Value study = parseDocument(yaml).root;
  const Unmodelled unmodelled = unmodelledOfStudy(file);
  printUnmodelled(unmodelled, file.reading.command, stderr);
  if (study["model"].isNull())
    printLine("note: The file names no model that can be measured. Give one with --model.", Emphasis::Warning, stderr);
  if (!arguments.output.empty()) {
    if (isFile(arguments.output)) {
      throw Error(Error::Kind::Usage, "would_overwrite", fmt::format("{} exists.", arguments.output),
                  "Choose another name, or delete it first.");
    }
    writeFile(arguments.output, lowered(arguments.output).ends_with(".json") ? toJson(study) : yaml);
    printLine(fmt::format("Wrote the study to {}.", arguments.output), Emphasis::Plain, stderr);
  }
  if (arguments.json) {
    printRaw(toJson(Value::map({{"ok", true},
                                {"target", target.name},
                                {"study", study},
                                {"unmodelled", toValue(unmodelled)},
                                {"written", arguments.output.empty() ? Value() : Value(arguments.output)}})));
  } else if (arguments.output.empty()) {
    printRaw(yaml);
  }
  return 0;
}

}  // namespace

void addImport(CommandLine& line) {
  const auto [command, arguments] =
      line.add(line.root(), "import", "Make a study from a job file, with its settings as the baseline", importJob);
  command.add_option("FILE", arguments.input, "A framework's job file")->required();
  addOverrides(command, arguments);
  addJobOptions(command, arguments, "detected");
  command.add_option("--model", arguments.model, "The model to measure (default: the job's)")->type_name("MODEL");
  command.add_option("-o,--output", arguments.output, "A new file to write (default: standard output)")
      ->type_name("FILE");
}

}  // namespace tb::cli
