#include <fmt/core.h>

#include "app/cli/job_input.h"
#include "app/cli/terminal.h"
#include "core/base/error.h"
#include "core/document/json.h"
#include "core/targets/job_study.h"
#include "profiling/host/local_machine.h"

namespace tb::cli {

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
  if (given || isFile(context.folder / model / "config.json")) {
    const fs::path home = arguments.output.empty() ? fs::current_path() : fs::absolute(arguments.output).parent_path();
    model = ModelSource::resolve(model, given ? fs::current_path() : context.folder).nameFrom(home);
  } else {
    model.clear();
  }
  const std::string yaml = studyTextFor(file, model);
  const Value study = parseDocument(yaml).root;
  if (study["model"].isNull())
    printLine("note: The file names no model that can be measured. Give one with --model.", Style::Warning, stderr);
  if (!arguments.output.empty()) {
    if (isFile(arguments.output)) {
      throw Error(Error::Kind::Usage, "would_overwrite", fmt::format("{} exists.", arguments.output),
                  "Choose another name, or delete it first.");
    }
    writeFile(arguments.output, lowered(arguments.output).ends_with(".json") ? toJson(study) : yaml);
    printLine(fmt::format("Wrote the study to {}.", arguments.output), Style::Plain, stderr);
  }
  if (arguments.json) {
    printRaw(toJson(Value::map({{"ok", true},
                                {"target", target.name},
                                {"study", study},
                                {"written", arguments.output.empty() ? Value() : Value(arguments.output)}})));
  } else if (arguments.output.empty()) {
    printRaw(yaml);
  }
  return 0;
}

}  // namespace tb::cli
