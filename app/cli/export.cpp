#include <fmt/core.h>

#include "app/cli/export_source.h"
#include "app/cli/job_input.h"
#include "app/cli/output_file.h"
#include "app/cli/terminal.h"
#include "core/base/error.h"
#include "core/document/diff.h"
#include "core/document/json.h"
#include "profiling/host/local_machine.h"

namespace tb::cli {
namespace {

NewFile describeNewFile(const ConfigArguments& arguments, const Target& target, const std::string& model) {
  std::optional<FileFormat> format = formatOfName(arguments.output);
  for (const FileFormat one : {FileFormat::Yaml, FileFormat::Json, FileFormat::Flags, FileFormat::Python}) {
    if (nameOf(one) == arguments.format) format = one;
  }
  const Layout& layout = target.findLayout(arguments.layout, format);
  NewFile file{layout.name, format.value_or(layout.formats.front()), arguments.model.empty() ? model : arguments.model};
  if (layout.name == "job" && file.model.empty()) {
    throw Error(Error::Kind::Usage, "usage", "A job file names its model, and these settings have none.",
                "Give one with --model.");
  }
  return file;
}

void printOutcomes(const std::vector<Outcome>& outcomes) {
  for (const Outcome& outcome : outcomes) {
    const Style style = outcome.fate == Outcome::Fate::Unsupported ? Style::Bad
                        : outcome.fate == Outcome::Fate::Written   ? Style::Good
                                                                   : Style::Warning;
    printRaw(fmt::format("  {} {}{}\n",
                         styled(fmt::format("{:<13}", replaced(nameOf(outcome.fate), '_', ' ')), style, stderr),
                         printable(outcome.key + ": " + shown(outcome.value)),
                         outcome.detail.empty() ? "" : "  " + styled(outcome.detail, Style::Muted, stderr)),
             stderr);
  }
}

Value toValue(const std::vector<Outcome>& outcomes) {
  Value::List rows;
  for (const Outcome& one : outcomes) {
    rows.push_back(
        Value::map({{"key", one.key}, {"value", one.value}, {"status", nameOf(one.fate)}, {"detail", one.detail}}));
  }
  return rows;
}

/// Reported here, so that the list of settings goes with it.
int refuse(const ConfigArguments& arguments, const Target& target, const Export& made) {
  const std::string message =
      fmt::format("{} cannot take effect in this job, so nothing was written.", listed(made.unsupported(), "and"));
  const std::string remedy = "Export settings that can, or go on without these with --skip-unsupported.";
  printRaw(styled("error:", Style::Bad, stderr) + " " + message + "\n       " + remedy + "\n", stderr);
  if (arguments.json) {
    printRaw(toJson(
        Value::map({{"ok", false},
                    {"target", target.name},
                    {"written", Value()},
                    {"outcomes", toValue(made.outcomes)},
                    {"error", Value::map({{"code", "not_supported"}, {"message", message}, {"fix", remedy}})}})));
  }
  return 1;
}

}  // namespace

int exportSettings(const ConfigArguments& arguments) {
  const bool inPlace = !arguments.into.empty();
  const std::string& path = inPlace ? arguments.into : arguments.output;
  const Target* named = chosenTarget(arguments);
  const TextFile job = inPlace ? TextFile::read(path) : TextFile();
  const Target& target = named != nullptr ? *named : inPlace ? detectTarget(job.text) : targets().front();
  const Capabilities capabilities = LocalMachine(arguments.python).knownCapabilities();
  const JobContext context = contextOf(arguments, target, capabilities, path);
  const ExportSource source = ExportSource::load(arguments, target, context);
  const Export made = inPlace
                          ? exportInto(source.chosen, target, job.text, context)
                          : exportNew(source.chosen, target, describeNewFile(arguments, target, source.model), context);
  const Provenance& provenance = source.chosen.provenance;
  printOutcomes(made.outcomes);
  if (!made.unsupported().empty() && !arguments.skipUnsupported) return refuse(arguments, target, made);
  if (!provenance.caution.empty()) printLine("note: " + provenance.caution, Style::Warning, stderr);

  bool wrote = false;
  if (inPlace) {
    wrote = changeInPlace(arguments, path, job, made.text);
    if (made.text == job.text) printLine(fmt::format("{} needs no change.", path), Style::Plain, stderr);
  } else if (!path.empty() && !arguments.dryRun) {
    requireOnlySettings(path, made, context);  // a job file is never replaced, not even with --yes
    writeOutput(path, made.text, arguments);
    writeProvenance(path, made, provenance);
    wrote = true;
    printLine(fmt::format("Wrote {} to {}.", source.candidate.value_or("the settings"), path), Style::Plain, stderr);
  } else if (!arguments.json) {
    printRaw(made.text);
  }
  if (!arguments.json) return 0;
  printRaw(toJson(Value::map({{"ok", true},
                              {"target", target.name},
                              {"candidate", source.candidate},
                              {"written", wrote ? Value(path) : Value()},
                              {"note", provenance.caution.empty() ? Value() : Value(provenance.caution)},
                              {"provenance", provenance.lines},
                              {"outcomes", toValue(made.outcomes)},
                              {"settings", inPlace ? made.file.reading.settings.toValue() : made.file.root},
                              {"text", made.text},
                              {"diff", inPlace ? Value(unifiedDiff(job.text, made.text, path)) : Value()}})));
  return 0;
}

}  // namespace tb::cli
