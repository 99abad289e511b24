#include "core/targets/job_file.h"

#include <fmt/core.h>

#include "core/base/error.h"
#include "core/document/json_as_yaml.h"
#include "core/document/scripts/assignments.h"
#include "core/document/scripts/command_line.h"
#include "core/document/text_file.h"
#include "core/settings/rules/rules.h"
#include "core/targets/detection.h"

namespace tb {
namespace {

void mergeOver(Value& base, const Value& over) {
  for (const auto& [key, value] : over.entries()) {
    Value merged = value.isMap() && base[key].isMap() ? base[key] : value;
    if (value.isMap() && base[key].isMap()) mergeOver(merged, value);
    base.set(key, std::move(merged));
  }
}

/// The YAML file that a launch script hands to the job, with its name; null if it names none that can be read.
std::pair<Value, std::string> fileNamedIn(std::string_view script, const fs::path& folder) {
  for (const ShellWord& word : splitAndExpand(script)) {
    const std::string name = word.text.substr(word.text.find('=') + 1);
    if (!(name.ends_with(".yaml") || name.ends_with(".yml"))) continue;
    for (const fs::path& file : {folder / name, fs::path(name)}) {
      if (!isFile(file)) continue;
      Value root = parseDocument(TextFile::read(file).text, Dialect::PyYaml).root;
      if (!findTarget("accelerate").claims(root, Dialect::PyYaml)) return {std::move(root), name};
    }
  }
  return {};
}

Value parseOverrides(const Words& overrides) {
  Words quotedWords;
  for (const std::string& word : overrides) quotedWords.push_back(quoteForShell(word));
  return parseCommandLine(join(quotedWords, " "));
}

/// The source span of the value at `path`, or of its nearest ancestor in the text.
Span spanOf(const Value& root, const Path& path) {
  const Value* node = &root;
  for (auto key = path.begin(); key != path.end() && node->find(*key) != nullptr && !node->source().alias; ++key) {
    node = node->find(*key);
  }
  // On a command line a mapping has no span, so use its first entry's.
  while (node->source().span.line == 0 && !node->entries().empty()) node = &node->entries().front().second;
  return markedSpan(*node);
}

/// Translates a fix of tunebench's settings into edits of the job file; empty if the file cannot express it.
std::optional<Fix> translate(const Fix& ours, const Target& target, const JobView& job, const JobReading& reading) {
  Settings fixed = reading.settings;
  Words stated;
  for (const Edit& edit : ours.edits) {
    for (const Field& field : settingsFields()) {
      if (!startsWith(field.path(), edit.path)) continue;
      fixed.setAt(field.key, edit.action == Edit::Action::Set ? edit.value : field.defaultValue);
      stated.push_back(field.key);
    }
  }
  for (const auto planner : target.planners) {
    ExportPlan plan{fixed, stated, job, reading};
    planner(plan);
    const auto carries = [&](const Outcome& one) {
      return one.status == Outcome::Status::Written && contains(stated, one.key);
    };
    if (std::ranges::any_of(plan.outcomes, carries) && !plan.edits.empty()) return Fix{ours.title, plan.edits};
  }
  return {};
}

void checkHardware(const Target& target, const JobView& job, JobReading& reading) {
  const JobContext& context = job.context;
  RuleContext rules{.capabilities = context.capabilities, .training = reading.conditions.training()};
  if (!context.capabilities.gpus.empty()) rules.gpu = context.capabilities.gpus.front();
  if (!rules.gpu && !context.assumptions.gpu) return;  // a job file is seldom meant for the CPU that it is edited on
  rules.model =
      ModelFacts::fromName(reading.model, context.folder, reading.conditions.get(keys::workload::sequence_length));
  rules.adopt(context.assumptions);
  if (!reading.computesAsLoaded) rules.model.dtype.clear();
  for (Diagnostic& found : hardwareFindings(reading.settings, rules)) {
    const auto place = reading.places.find(join(found.path, "."));
    if (place == reading.places.end()) continue;
    found.path = place->second;
    found.related.clear();
    if (found.fix) found.fix = translate(*found.fix, target, job, reading);
    if (!context.assumptions.gpu) found.severity = Severity::Warning;  // the job may be meant for another machine
    reading.diagnostics.push_back(std::move(found));
  }
}

/// Caps the number of diagnostics, dropping warnings before errors.
void shorten(JobReading& reading) {
  constexpr std::size_t kMaxFindings = 500;
  Diagnostics& found = reading.diagnostics;
  if (found.size() <= kMaxFindings) return;
  std::ranges::stable_partition(found, [](const Diagnostic& one) { return one.severity == Severity::Error; });
  const std::size_t rest = found.size() - kMaxFindings;
  found.resize(kMaxFindings);
  reading.warn("too_many_findings", {}, fmt::format("{} more findings are not shown. Fix these first.", rest));
}

JobReading readForeign(const ParsedJob& parsed, const JobView& job) {
  JobReading reading;
  if (!job.root.isMap()) {
    reading.error(job.root.isNull() ? "empty_file" : "wrong_type", {},
                  job.root.isNull() ? "The file is empty." : "The file must be a mapping of keys to values.");
    return reading;
  }
  const auto hasFlags = [](const Layout& layout) { return std::ranges::count(layout.formats, FileFormat::Flags) > 0; };
  if (isCommandLine(job.dialect) && std::ranges::none_of(parsed.target->layouts, hasFlags)) {
    reading.error(
        "syntax", {},
        fmt::format("This looks like a command line, and {} has none. Give YAML or JSON.", parsed.target->name));
    return reading;
  }
  reading = parsed.target->read(job);
  checkHardware(*parsed.target, job, reading);
  if (reading.task == "training") reading.listAssumedSizes();
  if (isCommandLine(job.dialect)) reading.command = "bash " + job.fileForShell();
  return reading;
}

}  // namespace

JobFile readJob(std::string_view text, const Target* target, const JobContext& context) {
  ParsedJob parsed = parseJob(text, target);
  Document& document = parsed.document;
  JobFile file{parsed.target, parsed.dialect, document.json, !document.error, {}, {}};
  if (document.error) {
    file.reading.kind = file.target->isOurs() ? "settings" : file.target->layouts.front().name;
    file.reading.diagnostics = {*document.error};
    if (parsed.other) file.otherFramework = parsed.other->name;
    return file;
  }
  if (!context.accelerate.isNull() && !file.target->takesAccelerateFile) {
    throw Error(Error::Kind::Usage, "usage",
                fmt::format("An Accelerate file has no effect on a file of {}.", file.target->label),
                "Give one only beside a job that is built on the transformers Trainer.");
  }
  const Value overrides = parseOverrides(context.overrides);
  const bool layered =
      file.dialect == Dialect::Hydra || (file.dialect == Dialect::Shell && !file.target->launchers.empty());
  auto [named, name] = layered ? fileNamedIn(text, context.folder) : std::pair<Value, std::string>();
  const bool hasBase = named.isMap();
  const bool merges = hasBase || !overrides.entries().empty();
  if (hasBase) mergeOver(named, document.root);
  file.root = hasBase ? std::move(named) : merges ? document.root : std::move(document.root);
  mergeOver(file.root, overrides);
  const Value& written = merges ? document.root : file.root;

  const JobView job{file.root, text, file.dialect, file.json, context, hasBase};
  JobReading& reading = file.reading = file.target->isOurs() ? file.target->read(job) : readForeign(parsed, job);
  if (!context.overrides.empty() && (!reading.takesOverrides || overrides.entries().empty())) {
    throw Error(
        Error::Kind::Usage, "usage",
        fmt::format("{} cannot override this file.", elided(join(context.overrides, " "), 60)),
        "Give `--section.key value` for an Automodel recipe, `model.key=value` for Megatron-Bridge, `key=value` "
        "for LLaMA-Factory, or flags for TRL or a script.");
  }
  if (file.target->isOurs()) return file;

  reading.diagnostics.insert(reading.diagnostics.end(), document.warnings.begin(), document.warnings.end());
  shorten(reading);
  for (Diagnostic& found : reading.diagnostics) {
    const bool overridden = !found.path.empty() && overrides.findPath(found.path) != nullptr;
    if (overridden ||
        (hasBase && written.findPath(found.path) == nullptr && file.root.findPath(found.path) != nullptr)) {
      found.message = (overridden ? "On the command line: " : "In " + name + ": ") + found.message;
      found.fix.reset();
    } else if (found.span.line == 0) {
      found.span = spanOf(written, found.path);
    }
  }
  if (const std::size_t at = file.json ? findJsonExtension(text) : std::string_view::npos;
      at != std::string_view::npos) {
    reading.warn("not_strict_json", {}, "Python's json module rejects comments and trailing commas. Remove this one.");
    reading.diagnostics.back().span = spanAt(text, at);
  }
  if (const std::size_t at = text.find(":\u00A0"); at != std::string_view::npos) {
    reading.warn("no_break_space", {},
                 "A no-break space follows this colon, so no value starts here. Replace it with an ordinary space.");
    reading.diagnostics.back().span = spanAt(text, at);
  }
  if (hasErrors(reading.diagnostics)) reading.normalized = {};
  return file;
}

void requireValid(const JobFile& file, std::string_view name) {
  if (const Diagnostic* error = firstError(file.reading.diagnostics)) {
    throw Error(Error::Kind::Invalid, error->code,
                fmt::format("{}, line {}: {}", name, std::max(1, error->span.line), error->message), "Fix that first.");
  }
}

const Target& detectTarget(std::string_view text) {
  const ParsedJob parsed = parseJob(text, nullptr);
  if (parsed.other) throw Error(Error::Kind::Invalid, kOtherFrameworkCode, parsed.other->cause, parsed.other->remedy);
  return *parsed.target;
}

Value readAccelerateFile(const fs::path& path, const Capabilities& capabilities) {
  const JobFile file = readJob(TextFile::read(path).text, &findTarget("accelerate"), {capabilities});
  requireValid(file, path.string());
  return file.root;
}

std::string applySafeFixes(std::string text, const Target& target, const JobContext& context, Words& applied) {
  constexpr int kMaxFixes = 500;
  for (int count = 0; count < kMaxFixes; ++count) {
    const JobFile file = readJob(text, &target, context);
    const auto changesText = [&](const Diagnostic& found) {
      if (!found.fix || !found.fix->safe) return false;
      std::string fixed = applyEdits(text, found.fix->edits, file.dialect);
      if (fixed == text) return false;
      text = std::move(fixed);
      applied.push_back(found.fix->title);
      return true;
    };
    if (std::ranges::none_of(file.reading.diagnostics, changesText)) break;
  }
  return text;
}

}  // namespace tb
