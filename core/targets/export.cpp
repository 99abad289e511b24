#include "core/targets/export.h"

#include <fmt/core.h>

#include "core/base/error.h"
#include "core/base/own_outputs.h"
#include "core/document/json.h"
#include "core/document/text_file.h"
#include "core/document/yaml.h"
#include "core/settings/schema/lenient.h"
#include "core/targets/parallel_sizes.h"
#include "core/targets/python/python_target.h"

namespace tb {
namespace {

/// Runs a target's planners one after another, and reads the text again after each.
class Exporter {
 public:
  Exporter(const ExportRequest& chosen, const Target& target, const JobContext& context)
      : wanted_(chosen.settings),
        stated_(chosen.stated),
        forScript_(chosen.forScript),
        target_(target),
        context_(context) {
    if (!target.isOurs()) leaveOutInert();
  }

  /// Edits `text` and reports each setting's outcome. `dialect` is for an empty command line, where none is detectable.
  Export run(std::string text, std::optional<Dialect> dialect = {}) {
    made_.text = std::move(text);
    made_.file = readJob(made_.text, &target_, context_);
    if (dialect) std::tie(made_.file.dialect, made_.file.root) = std::pair(*dialect, Value::map());
    for (const auto planner : target_.planners) apply(planner);
    account();
    return std::move(made_);
  }

 private:
  void leaveOutInert() {
    const Settings given = wanted_;
    for (const Field* field : given.changedFields()) {
      const bool idle = (field->section() == "compile" && !given.compiles()) ||
                        (field->section() == "cuda_graph" && !given.isChanged(keys::cuda_graph::impl));
      if (!idle) continue;
      made_.outcomes.push_back({field->key, given.valueAt(field->key), Outcome::Status::Translated,
                                fmt::format("Left out, since it has no effect while {} is off.", field->section())});
      wanted_.setAt(field->key, field->defaultValue);
      std::erase(stated_, field->key);
    }
  }

  void apply(void (*planner)(ExportPlan&)) {
    const JobFile& file = made_.file;
    const JobView job{file.root, made_.text, file.dialect, file.json, context_};
    ExportPlan plan{wanted_, stated_, job, file.reading, forScript_};
    planner(plan);
    if (!plan.edits.empty()) {
      std::string text = applyEdits(made_.text, plan.edits, file.dialect);
      JobFile edited = readJob(text, &target_, context_);
      if (const Diagnostic* refusal = newError(edited.reading.diagnostics, file.reading.diagnostics)) {
        for (Outcome& outcome : plan.outcomes) {
          if (outcome.status == Outcome::Status::Unsupported) continue;
          outcome.status = Outcome::Status::Unsupported;
          outcome.detail = "The job would be rejected. " + refusal->message;
        }
      } else {
        made_.text = std::move(text);
        made_.file = std::move(edited);
      }
    }
    for (Outcome& outcome : plan.outcomes) {
      if (find(outcome.key) == nullptr) made_.outcomes.push_back(std::move(outcome));
    }
  }

  static const Diagnostic* newError(const Diagnostics& after, const Diagnostics& before) {
    const auto found = std::ranges::find_if(after, [&](const Diagnostic& one) {
      return one.severity == Severity::Error && std::ranges::count(before, one.code, &Diagnostic::code) == 0;
    });
    return found != after.end() ? &*found : nullptr;
  }

  Outcome* find(const std::string& key) {
    const auto found = std::ranges::find(made_.outcomes, key, &Outcome::key);
    return found != made_.outcomes.end() ? &*found : nullptr;
  }

  /// Checks each Written outcome against the edited job's settings, and adds outcomes that no planner reported.
  void account() {
    const Settings& inForce = made_.file.reading.settings;
    std::vector<Outcome> ordered;
    for (const Field& field : settingsFields()) {
      const std::string& key = field.key;
      const bool holds = inForce.valueAt(key) == wanted_.valueAt(key);
      const std::string instead = fmt::format("The job still runs with {}.", shown(inForce.valueAt(key)));
      if (const Outcome* said = find(key)) {
        ordered.push_back(said->status == Outcome::Status::Written && !holds
                              ? Outcome{key, said->value, Outcome::Status::Unsupported, instead}
                              : *said);
      } else if (wanted_.isChangedAt(key)) {
        const std::string limit =
            key != keys::modules
                ? target_.limits
                : "This target has no settings for single modules. The tunebench and python targets do.";
        ordered.push_back({key, wanted_.valueAt(key), holds ? Outcome::Status::Written : Outcome::Status::Unsupported,
                           holds ? "The job has this already." : limit});
      } else if (!holds && contains(stated_, key)) {
        ordered.push_back({key, wanted_.valueAt(key), Outcome::Status::Unsupported, instead});
      } else if (!holds) {
        ordered.push_back({key, inForce.valueAt(key), Outcome::Status::Kept,
                           "The job's own value, which these settings do not have."});
      }
    }
    made_.outcomes = std::move(ordered);
  }

  Settings wanted_;
  Words stated_;
  bool forScript_;
  const Target& target_;
  const JobContext& context_;
  Export made_;
};

std::string commentLines(const Provenance& provenance) {
  std::string comments;
  for (const std::string& line : provenance.allLines()) comments += "# " + printable(line) + "\n";
  return comments;
}

bool holdsOnlySettings(const Value& root) {
  const auto isSetting = [](const auto& entry) {
    const std::string key = canonicalKey(entry.first);
    return key == "version" || std::ranges::count(settingsFields(), key, &Field::section) > 0;
  };
  return root.isMap() && std::ranges::all_of(root.entries(), isSetting);
}

/// Whether the text holds nothing beyond what an export writes.
bool isEarlierExport(const std::string& text, const Target& target, const JobContext& context) {
  if (trimmed(text).empty()) return true;
  const JobFile file = readJob(text, &target, context);
  if (!file.parses) return false;
  if (target.isOurs()) return file.root.isNull() || holdsOnlySettings(file.root);
  if (isSnippet(text)) return std::ranges::count(file.reading.diagnostics, "snippet_edited", &Diagnostic::code) == 0;
  const FileFormat format = isCommandLine(file.dialect) ? FileFormat::Flags
                            : file.json                 ? FileFormat::Json
                                                        : FileFormat::Yaml;
  Settings settings = file.reading.settings;
  JobContext anywhere = context;  // the earlier export may have been for other devices
  anywhere.assumptions = {.gpu = context.assumptions.gpu};
  recallParallelSizes(file.root, settings, anywhere.assumptions);
  return std::ranges::any_of(target.layouts, [&](const Layout& layout) {
    if (std::ranges::count(layout.formats, format) == 0) return false;
    const Export again = exportNew({settings}, target, {layout.name, format, file.reading.model}, anywhere);
    return format == FileFormat::Flags ? text.ends_with(again.text) && !text.starts_with("#!")
                                       : again.file.root == file.root;
  });
}

}  // namespace

Words statedKeys(const Value& written, const Settings& settings, const Settings* baseline) {
  Words keys;
  for (const Field& field : settingsFields()) {
    const bool spelled = written.findPath(spelledPath(written, field.path())) != nullptr;
    if (spelled || (baseline != nullptr && (*baseline).valueAt(field.key) != settings.valueAt(field.key)))
      keys.push_back(field.key);
  }
  return keys;
}

ExportRequest chooseForScript(const Settings& settings, Provenance provenance) {
  return {settings, statedKeys(settings.toValue(), settings, nullptr), std::move(provenance), true};
}

ExportRequest chooseCandidate(const Study& study, const Candidate& candidate, Provenance provenance) {
  if (study.isCommand()) return chooseForScript(candidate.settings, std::move(provenance));
  const Candidate* baseline = study.find(study.baseline);
  const Value& written = study.root[spelledPath(study.root, {"candidates"}).front()][candidate.name];
  return {candidate.settings,
          statedKeys(written, candidate.settings, baseline != nullptr ? &baseline->settings : nullptr),
          std::move(provenance)};
}

Words Export::unsupported() const {
  Words keys;
  for (const Outcome& outcome : outcomes) {
    if (outcome.status == Outcome::Status::Unsupported) keys.push_back(outcome.key);
  }
  return keys;
}

Export exportNew(const ExportRequest& chosen, const Target& target, const NewFile& file, const JobContext& context) {
  JobContext alone = context;
  alone.fragment = true;
  alone.overrides.clear();
  alone.accelerate = {};
  Exporter exporter(chosen, target, alone);
  const Value skeleton = target.skeleton != nullptr ? target.skeleton(file) : Value::map();
  Export made = file.format == FileFormat::Flags
                    ? exporter.run("", skeleton["model"].isMap() ? Dialect::Hydra : Dialect::Shell)
                : file.format == FileFormat::Json ? exporter.run(toJson(skeleton))
                                                  : exporter.run(toYaml(skeleton));
  if (file.format == FileFormat::Json) made.text = toJson(made.file.root);
  if (file.format == FileFormat::Yaml) made.text = toYaml(made.file.root);
  if (file.format == FileFormat::Python) made.text = snippetFor(made.file.reading.settings);
  if (file.format != FileFormat::Json) made.text.insert(0, commentLines(chosen.provenance));
  // Python reads its encoding from a comment in the first two lines, so user text must not be able to set it.
  if (file.format == FileFormat::Python) made.text.insert(0, "# coding: utf-8\n");
  made.file = readJob(made.text, &target, alone);
  return made;
}

Export exportInto(const ExportRequest& chosen, const Target& target, const std::string& text,
                  const JobContext& context) {
  const auto refusal = [](const char* code, const Diagnostic& error) {
    return Error(Error::Kind::Invalid, code,
                 fmt::format("Line {} of the job file: {}", std::max(1, error.span.line), error.message),
                 "Fix that first; nothing was written.");
  };
  const JobFile before = readJob(text, &target, context);
  if (!before.parses || !before.root.isMap())
    throw refusal(before.reading.diagnostics.front().code.c_str(), before.reading.diagnostics.front());
  if (before.reading.kind == "study" || target.isCode) {
    throw Error(Error::Kind::Usage, "usage", fmt::format("A {} cannot be edited in place.", before.reading.kind),
                "Write a new file instead.");
  }
  if (!before.reading.cannotEdit.empty())
    throw Error(Error::Kind::Usage, "cannot_edit", before.reading.cannotEdit, "Nothing was written.");
  Export made = Exporter(chosen, target, context).run(text);
  const Diagnostic* error = firstError(made.file.reading.diagnostics);
  if (error == nullptr) return made;
  // Report the error at its position in the user's unedited file.
  const auto original = std::ranges::find(before.reading.diagnostics, error->code, &Diagnostic::code);
  throw refusal("invalid_job", original != before.reading.diagnostics.end() ? *original : *error);
}

std::optional<FileFormat> formatOfName(const fs::path& path) {
  const std::string extension = lowered(path.extension().string());
  if (extension == ".json") return FileFormat::Json;
  if (extension == ".yaml" || extension == ".yml") return FileFormat::Yaml;
  if (extension == ".py") return FileFormat::Python;
  return extension == ".sh" || extension == ".args" ? std::optional(FileFormat::Flags) : std::nullopt;
}

fs::path provenanceFile(const fs::path& exported) {
  return exported.string() + ".measured.txt";
}

void writeExport(const fs::path& path, const Export& made, const Provenance& provenance, const JobContext& context,
                 const std::function<void()>& beforeReplacing) {
  if (isFile(path) && !isEarlierExport(TextFile::read(path).text, *made.file.target, context)) {
    throw Error(Error::Kind::Usage, "would_overwrite",
                fmt::format("{} holds more than an earlier export, and that would be lost.", path.string()),
                "Update it in place (--into), or choose another name.");
  }
  if (beforeReplacing && !(isFile(path) && readHead(path, made.text.size() + 1) == made.text)) beforeReplacing();
  writeFile(path, made.text);
  rememberOutput(path);
  // An existing provenance file is replaced even without a measurement: it would describe other settings.
  if (made.file.json && isFile(path) && (provenance.measured || isFile(provenanceFile(path)))) {
    writeFile(provenanceFile(path), commentLines(provenance));
  }
}

}  // namespace tb
